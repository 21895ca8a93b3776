import { z } from 'zod';
import { ZipWriter } from '../archive/zip-writer.ts';
import { DataError, withLocation, quoteValue } from '../data-error.ts';
import { isDecimal } from '../decimal.ts';
import type { WriteContext, Writer } from '../format.ts';
import { limits } from '../limits.ts';
import { ColumnSet } from '../table/column-set.ts';
import { tableWriteOptions } from '../table/options.ts';
import { parseDateTime } from '../values/dates.ts';
import { formatScalar } from '../values/writable.ts';
import { escapeCellText } from './cell-text.ts';
import { toSerial } from './number-formats.ts';
import { formatColumnLetters } from './references.ts';
import { sheetEnd, sheetPath, createSheetStart, createStaticParts, styles } from './static-parts.ts';

const MAX_ROWS = 1_048_576;
const MAX_CELL_LENGTH = 32_767;
/** A spreadsheet program turns any further digits into zeros. */
const MAX_DIGITS = 15;
/** The default level takes twice as long, for a workbook that is an eighth smaller. */
const COMPRESSION_LEVEL = 1;

export const xlsxWriteOptions = z.strictObject({
  sheet: z
    .string()
    .regex(/^(?!')[^\\/?*[\]:]{1,31}(?<!')$/, 'must have 1 to 31 characters, and none of \\ / ? * [ ] :')
    .default('Sheet1')
    .describe('The name of the worksheet.'),
  ...tableWriteOptions,
  dates: z.array(z.string()).default([]).describe('The fields whose ISO dates and times become date cells.'),
});

export class XlsxWriter implements Writer {
  private readonly columns: ColumnSet;
  private readonly columnInfo: { letters: string; name: string; isDate: boolean }[] = [];
  private zip: ZipWriter | undefined;
  private rowCount = 0;
  readonly #options: z.output<typeof xlsxWriteOptions>;

  constructor(options: z.output<typeof xlsxWriteOptions>, context: WriteContext) {
    this.#options = options;
    this.columns = new ColumnSet(options, context.columns);
  }

  async *push(records: unknown[], last: boolean): AsyncIterable<Uint8Array> {
    if (records.length === 0 && !last) return;
    let xml = '';
    if (!this.zip) {
      this.zip = new ZipWriter(sheetPath, createStaticParts(this.#options.sheet), COMPRESSION_LEVEL);
      const headings = this.columns.begin(records[0]);
      xml = createSheetStart(headings !== undefined) + (headings ? this.formatRow(headings, true) : '');
    }
    for (const record of records) {
      xml += this.formatRow(this.columns.toRow(record), false);
      if (xml.length < 256 * 1024) continue;
      yield await this.zip.write(Buffer.from(xml));
      xml = '';
    }
    yield await this.zip.write(Buffer.from(last ? xml + sheetEnd : xml));
    if (last) yield await this.zip.end();
  }

  private formatRow(values: readonly unknown[], isHeader: boolean): string {
    try {
      if (++this.rowCount > MAX_ROWS) throw new DataError(`a sheet holds at most ${MAX_ROWS} rows`);
      if (values.length > limits.columns) throw new DataError(`a sheet holds at most ${limits.columns} columns`);
      const row = String(this.rowCount);
      let xml = `<row r="${row}">`;
      for (let index = 0; index < values.length; index++) {
        const value = values[index];
        if (value == null || value === '') continue;
        const { letters, name, isDate } = (this.columnInfo[index] ??= this.describeColumn(index));
        const content = isHeader
          ? ` s="${styles.heading}"${formatTextCell(value, name)}`
          : isDate
            ? formatDateCell(value, name)
            : formatCell(value, name);
        xml += `<c r="${letters}${row}"${content}</c>`;
      }
      return `${xml}</row>`;
    } catch (error) {
      throw withLocation(error, this.columns.getLocation());
    }
  }

  private describeColumn(index: number): XlsxWriter['columnInfo'][number] {
    const name = this.columns.getName(index);
    return { letters: formatColumnLetters(index), name, isDate: this.#options.dates.includes(name) };
  }
}

/** This and the next two functions return the XML after a cell's reference: its other attributes and its content. */
function formatCell(value: unknown, name: string): string {
  if (typeof value === 'boolean') return ` t="b"><v>${Number(value)}</v>`;
  const fits =
    typeof value === 'number'
      ? Math.abs(value) < 10 ** MAX_DIGITS
      : isDecimal(value) && value.c.length <= MAX_DIGITS && Math.abs(value.e) < MAX_DIGITS;
  return fits ? `><v>${formatScalar(value, name)}</v>` : formatTextCell(value, name);
}

function formatTextCell(value: unknown, name: string): string {
  const text = formatScalar(value, name);
  if (text.length > MAX_CELL_LENGTH) {
    throw new DataError(`${quoteValue(name)} has ${text.length} characters, but a cell holds ${MAX_CELL_LENGTH}`);
  }
  const hasOuterSpace = text.charCodeAt(0) <= 32 || text.charCodeAt(text.length - 1) <= 32;
  return ` t="inlineStr"><is>${hasOuterSpace ? '<t xml:space="preserve">' : '<t>'}${escapeCellText(text)}</t></is>`;
}

function formatDateCell(value: unknown, name: string): string {
  const text = formatScalar(value, name);
  try {
    return ` s="${text.includes(':') ? styles.datetime : styles.date}"><v>${toSerial(parseDateTime(text))}</v>`;
  } catch (error) {
    throw error instanceof DataError ? new DataError(`field ${quoteValue(name)}: ${error.reason}`) : error;
  }
}
