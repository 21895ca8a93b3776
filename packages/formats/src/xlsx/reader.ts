import { z } from 'zod';
import { Spool } from '../archive/spool.ts';
import { openZip } from '../archive/zip-reader.ts';
import { DataError } from '../data-error.ts';
import type { InputShape, ReadContext, Reader, RecordBatch } from '../format.ts';
import { tableReadOptions } from '../table/options.ts';
import type { Row } from '../table/row.ts';
import { TableReader, type TableSource } from '../table/table-reader.ts';
import { MergedCells } from './merged-cells.ts';
import { streamPart } from './part.ts';
import { createSheetLocation } from './references.ts';
import { removeTextRoundingError } from './rounding-error.ts';
import { SheetRows } from './sheet-rows.ts';
import { findWorksheet } from './workbook.ts';

export const xlsxReadOptions = z.strictObject({
  sheet: z
    .union([z.string().min(1), z.int().min(1)])
    .optional()
    .describe('The worksheet, by name or by its number from 1. Default: the first visible one.'),
  ...tableReadOptions,
  errorCells: z
    .enum(['refuse', 'text', 'blank'])
    .default('refuse')
    .describe('A cell such as `#DIV/0!` rejects its row, is read as that text, or is read as blank.'),
  mergedCells: z
    .enum(['fill', 'blank'])
    .optional()
    .describe(
      'The further rows of a cell that is merged down repeat its value, or are blank. ' +
        'Default: keys and text are repeated, and another number rejects those rows; `blank` with `header: false`.',
    ),
});

/** The first byte of the container that Excel 97 workbooks and encrypted ones share. */
const COMPOUND_FILE = 0xd0;

/** A workbook has its table of contents at the end, so rows come only after the last chunk. */
export class XlsxReader implements Reader {
  readonly shape: InputShape = {};
  private readonly spool = new Spool();
  readonly #options: z.output<typeof xlsxReadOptions>;
  readonly #context: ReadContext;

  constructor(options: z.output<typeof xlsxReadOptions>, context: ReadContext) {
    this.#options = options;
    this.#context = context;
  }

  push(chunk: Uint8Array, last: boolean): RecordBatch | AsyncIterable<RecordBatch> {
    if (this.spool.size === 0 && chunk[0] === COMPOUND_FILE) {
      throw new DataError('the input is an old xls workbook, or is protected by a password; save it as plain xlsx');
    }
    this.spool.add(chunk);
    return last ? this.readBatches() : { records: [], placeOf: () => ({ text: 'the workbook' }) };
  }

  private async *readBatches(): AsyncIterable<RecordBatch> {
    const archive = await openZip(this.spool, 'an xlsx workbook');
    try {
      const sheet = await findWorksheet(archive.entries, this.#options.sheet);
      const { header, mergedCells = header === false ? 'blank' : undefined } = this.#options;
      const merges = mergedCells === 'blank' ? undefined : new MergedCells(sheet.entry, mergedCells === 'fill');
      const source: TableSource = {
        getLocation: (row, column) => createSheetLocation(sheet.name, row, column),
        ragged: true,
        correctDecimal: removeTextRoundingError,
        completeRow: merges?.fill.bind(merges),
      };
      const table = new TableReader(this.#options, this.#context.fields, this.shape, source);
      const rows: Row[] = [];
      const listener = new SheetRows(sheet, this.#options.errorCells, (row) => rows.push(row));
      for await (const _ of streamPart(sheet.entry, listener)) {
        await merges?.loadRangesIfNeeded(rows);
        for (const { cells, number, details } of rows.splice(0)) table.add(cells, number, details);
        const batch = table.takeBatch(false);
        if (batch.records.length > 0 || batch.rejected) yield batch;
      }
      yield table.takeBatch(true);
    } finally {
      archive.close();
    }
  }
}
