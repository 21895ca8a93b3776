import { z } from 'zod';
import { createLineLocation, withLocation } from '../data-error.ts';
import type { Format, RecordBatch } from '../format.ts';
import { beginJson } from '../json/output.ts';
import { parseJson } from '../json/parse.ts';
import { readEncodingOption } from '../text/charsets.ts';
import { findLastLineEnd, createLineReader } from '../text/lines.ts';

const readOptions = z.strictObject({ encoding: readEncodingOption });

const writeOptions = z.strictObject({});

export const jsonl: Format<typeof readOptions, typeof writeOptions> = {
  name: 'jsonl',
  description: 'A record is the JSON value on one line. Blank lines are skipped.',
  mediaType: 'application/x-ndjson',
  extension: 'jsonl',
  readOptions,
  writeOptions,
  reader: ({ encoding }) => createLineReader(encoding, parseLines),
  cuts: () => findLastLineEnd,
  writer: () => () => {
    let count = 0;
    return {
      push(records) {
        const output = beginJson();
        for (const record of records) {
          output.writeRecord(record, 0, ++count);
          output.writeAscii('\n');
        }
        return output.toBytes();
      },
      seam: () => ({ state: '', counts: [count] }),
      skip: ([records]) => void (count += records!),
    };
  },
};

function parseLines(lines: string[], firstLine: number): RecordBatch {
  const numbers: number[] = [];
  const batch: RecordBatch = { records: [], placeOf: (index) => createLineLocation(numbers[index]!) };
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index]!;
    if (line[0] !== '{' && line.trim() === '') continue;
    try {
      batch.records.push(parseJson(line, firstLine + index));
      numbers.push(firstLine + index);
    } catch (error) {
      (batch.rejected ??= []).push({ error: withLocation(error, createLineLocation(firstLine + index)), raw: line });
    }
  }
  return batch;
}
