import type { z } from 'zod';
import { DataError, withLocation, quoteValue } from '../data-error.ts';
import type { Writer } from '../format.ts';
import { lineEndings } from '../text/charsets.ts';
import { createEncoder } from '../text/encoding.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';
import { formatField } from './field-values.ts';
import { compileLayouts, type Field } from './layout.ts';
import type { fixedWriteOptions } from './options.ts';
import { TextMeasurer } from './text-measurer.ts';

export function createFixedWriter(options: z.output<typeof fixedWriteOptions>): () => Writer {
  const layouts = new Map(compileLayouts(options).map((layout) => [layout.type, layout]));
  const ending = options.lineEnding === 'none' ? '' : lineEndings[options.lineEnding];
  const encode = createEncoder(options.encoding);
  const measurer = new TextMeasurer(options.widths, options.encoding);

  function padField(field: Field, value: unknown): string {
    if (value === undefined) throw new DataError('the record lacks it; null leaves it blank');
    if (value === null || value === '') return ' '.repeat(field.width);
    const text = formatField(field, value, options.decimal ?? '.');
    if (/[\r\n]/.test(text)) throw new DataError(`${quoteValue(text)} holds a line break`);
    const paddingLength = field.width - measurer.getWidth(text);
    if (paddingLength < 0) throw new DataError(`${quoteValue(text)} is too long for a width of ${field.width}`);
    return field.align === 'left' ? text + field.pad.repeat(paddingLength) : field.pad.repeat(paddingLength) + text;
  }

  function formatLine(record: unknown): string {
    if (!isPlainObject(record)) throw new DataError('a line needs a record with fields');
    const layout = layouts.get(options.types && formatScalar(record.type ?? '', 'type'));
    if (!layout) throw new DataError(`the field "type" must be one of ${[...layouts.keys()].join(', ')}`);
    let line = layout.prefix;
    let position = line.length;
    for (const field of layout.fields) {
      if (field.from > position) line += ' '.repeat(field.from - position);
      try {
        line += padField(field, Object.hasOwn(record, field.name) ? record[field.name] : undefined);
      } catch (error) {
        throw error instanceof DataError ? new DataError(`field ${quoteValue(field.name)}: ${error.reason}`) : error;
      }
      position = field.end;
    }
    return line + ' '.repeat(layout.length - position) + ending;
  }

  return () => {
    let recordCount = 0;
    return {
      push(records) {
        const first = recordCount === 0 && records.length > 0;
        let text = '';
        for (const record of records) {
          recordCount++;
          try {
            text += formatLine(record);
          } catch (error) {
            throw withLocation(error, { text: `output record ${recordCount}` });
          }
        }
        return encode(text, first);
      },
      seam: () => ({ state: String(recordCount > 0), counts: [recordCount] }),
      skip: ([records]) => void (recordCount += records!),
    };
  };
}
