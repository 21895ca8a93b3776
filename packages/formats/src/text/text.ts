import { z } from 'zod';
import { createLineLocation, DataError, withLocation, quoteValue } from '../data-error.ts';
import type { Format } from '../format.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import { bomOption, lineEndingOption, lineEndings, readEncodingOption, writeEncodingOption } from './charsets.ts';
import { createEncoder } from './encoding.ts';
import { findLastLineEnd, createLineReader } from './lines.ts';

const readOptions = z.strictObject({ encoding: readEncodingOption });

const writeOptions = z.strictObject({
  lineEnding: lineEndingOption,
  multiline: z
    .boolean()
    .default(false)
    .describe('Let a record hold line breaks. Otherwise one fails the job, since it would be read as two records.'),
  encoding: writeEncodingOption,
  bom: bomOption,
});

export const text: Format<typeof readOptions, typeof writeOptions> = {
  name: 'text',
  description: 'A record is one line, as a string without its ending.',
  mediaType: 'text/plain',
  extension: 'txt',
  readOptions,
  writeOptions,
  reader: ({ encoding }) =>
    createLineReader(encoding, (lines, firstLine) => ({
      records: lines,
      placeOf: (index) => createLineLocation(firstLine + index),
    })),
  cuts: () => findLastLineEnd,
  writer(options) {
    const encode = createEncoder(options.encoding, options.bom);
    const ending = lineEndings[options.lineEnding];
    return ({ single }) => {
      let count = 0;
      let batchCount = 0;
      return {
        push(records) {
          const lines: string[] = [];
          try {
            for (const record of records) {
              count++;
              lines.push(formatLine(record, single || options.multiline));
            }
          } catch (error) {
            throw withLocation(error, { text: `output record ${count}` });
          }
          lines.push('');
          return encode(lines.join(ending), batchCount++ === 0);
        },
        seam: () => ({ state: String(batchCount > 0), counts: [count] }),
        skip: ([records]) => void (count += records!),
      };
    };
  },
};

function formatLine(record: unknown, multiline: boolean): string {
  if (isPlainObject(record) || Array.isArray(record)) {
    throw new DataError('the format text writes strings; map the record to one, or write csv or jsonl');
  }
  const line = formatScalar(record, '');
  if (!multiline && (line.includes('\n') || line.includes('\r'))) {
    throw new DataError(`${quoteValue(line)} holds a line break; remove it, or set write.multiline`);
  }
  return line;
}
