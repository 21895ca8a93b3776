import * as fc from 'fast-check';
import { readXlsx } from 'hucre/xlsx';
import { describe, expect, test } from 'vitest';
import { overwriteDeclaredSize, createZip } from '../archive/archive.test-support.ts';
import { DataError } from '../data-error.ts';
import { Decimal } from '../decimal.ts';
import { read, readAll, createSeededParameters, writeBytes } from '../text-formats.test-support.ts';
import { sheetPath, createStaticParts } from './static-parts.ts';
import { xlsx } from './xlsx.ts';

const text = (value) => `<c t="inlineStr"><is><t>${value}</t></is></c>`;
const number = (value) => `<c><v>${value}</v></c>`;
const createSheet = (rows) =>
  `<worksheet><sheetData>${rows.map((row) => `<row>${row}</row>`).join('')}</sheetData></worksheet>`;

/** A workbook whose first sheet is hidden. Style 1 has `format`, which is a code or the number of a built-in one. */
function workbook(rows, { format = 0, date1904 = false, strings = '', sheet = createSheet(rows) } = {}) {
  const related = {
    worksheet: ['/xl/old.xml', 'worksheets/sheet1.xml'],
    styles: ['styles.xml'],
    sharedStrings: ['texts.xml'],
  };
  const relationships = Object.entries(related).flatMap(([type, targets]) =>
    targets.map((target, index) => `<Relationship Id="${type}${index}" Type="x/${type}" Target="${target}"/>`),
  );
  const custom = typeof format === 'string' ? `<numFmt numFmtId="164" formatCode='${String(format)}'/>` : '';
  return createZip({
    '_rels/.rels': createStaticParts('')['_rels/.rels'],
    'xl/_rels/workbook.xml.rels': `<Relationships>${relationships.join('')}</Relationships>`,
    'xl/workbook.xml': `<x:workbook><x:workbookPr date1904="${date1904}"/><x:sheet name="2026" state="hidden" r:id="worksheet0"/>
      <x:sheet name="Orders" r:id="worksheet1"/></x:workbook>`,
    'xl/styles.xml': `<styleSheet><numFmts>${custom}</numFmts><cellXfs><xf/><xf numFmtId="${custom ? 164 : format}"/></cellXfs></styleSheet>`,
    'xl/texts.xml': `<sst>${strings}</sst>`,
    'xl/old.xml': createSheet([text('old'), number(1)]),
    [sheetPath]: sheet,
  });
}

const readValue = async (cell, parts = {}) =>
  (await read(xlsx, await workbook([cell], parts), { header: false }))[0][0];

describe('reading', () => {
  test('without a header, the blank cells at the end of a row are there', async () => {
    const rows = [text('a'), text('b') + number(2), text('c')];
    expect(await read(xlsx, await workbook(rows), { header: false })).toEqual([
      ['a', ''],
      ['b', 2],
      ['c', ''],
    ]);
  });

  test.each([
    [45366, 14, false, '2024-03-15'],
    [43904, 14, true, '2024-03-15'],
    [45366.75, '[$-407]d. mmmm yyyy;@', false, '2024-03-15'],
    [45366.5208333333, 22, false, '2024-03-15T12:30:00'],
    [45366, 'yyyy-mm-dd hh:mm', false, '2024-03-15T00:00:00'],
    [59, 14, false, '1900-02-28'],
    [0.35416666666666669, 'h:mm AM/PM', false, '08:30:00'],
    [1.5, '[h]:mm', false, '36:00:00'],
    [1067, '00000', false, '01067'],
    [12.5, '[Red]0.00 "days"', false, 12.5],
    [12.5, 'General\\ \\m', false, 12.5],
  ])('%d in the format %s (1904: %s) is %s', async (serial, format, date1904, expected) => {
    expect(await readValue(`<c s="1"><v>${serial}</v></c>`, { format, date1904 })).toBe(expected);
  });

  test('partly bold text is whole, shared or inline, without phonetic hints', async () => {
    const runs = '<r><t>Pay </t></r><r><rPr><b/></rPr><t>now_x000D_</t></r><rPh><t>hint</t></rPh>';
    expect(await readValue('<c t="s"><v>1</v></c>', { strings: `<si/><si>${runs}</si>` })).toBe('Pay now\r');
    expect(await readValue(`<c t="inlineStr"><is>${runs}</is></c>`)).toBe('Pay now\r');
  });

  test('a formula gives its saved result as the sheet shows it', async () => {
    expect(await readValue('<c><f>3*1.1</f><v>3.3000000000000003</v></c>')).toBe(3.3);
    expect(await readValue('<c t="str"><f>A2</f><v>007</v></c>')).toBe('007');
    expect(await readValue(number('9007199254740993'))).toEqual(new Decimal('9007199254740993'));
  });

  test.each([
    ['<c><f>1+1</f><v/></c>', 'sheet "Orders", cell A1: the formula has no saved result'],
    ['<c t="s"><v>9</v></c>', 'it lacks the text "9"'],
    ['<c s="1"><v>60</v></c>', '60 is formatted as a date, but is none'],
    ['<c r="XFE1"><v>1</v></c>', 'out of place'],
  ])('%s is refused', async (cell, reason) => {
    await expect(readValue(cell, { format: 14 })).rejects.toThrow(reason);
  });

  test('an error cell rejects its row where the profile needs the column', async () => {
    const bytes = await workbook([
      text('id') + text('price'),
      `${number(1)}<c t="e"><v>#N/A</v></c>`,
      number(2) + text('#N/A'),
    ]);
    const { records, rejected } = await readAll(xlsx, bytes);
    expect(records).toEqual([{ id: 2, price: '#N/A' }]);
    expect(rejected[0].error.message).toContain('cell B2 (column "price"): the cell shows the error "#N/A"');
    expect(await read(xlsx, bytes, {}, { fields: { required: ['id'], exhaustive: true } })).toEqual([
      { id: 1 },
      { id: 2 },
    ]);
    expect((await read(xlsx, bytes, { errorCells: 'blank' }))[0]).toEqual({ id: 1, price: '' });
  });

  test('the table may start below a title, and a value without a heading is kept', async () => {
    const rows = [
      text('Open orders'),
      '',
      text('Id') + text(' Qty '),
      text('007') + text('3') + text('late'),
      text('008'),
    ];
    const { records, places } = await readAll(
      xlsx,
      await workbook(rows),
      { columns: { qty: 'integer' } },
      { sizes: [99] },
    );
    expect(records).toEqual([
      { Id: '007', qty: 3, column_3: 'late' },
      { Id: '008', qty: null, column_3: '' },
    ]);
    expect(places[0]).toBe('sheet "Orders", row 4');
  });

  test('a sheet is picked by name or number', async () => {
    const bytes = await workbook([text('new'), number(2)]);
    for (const sheet of [undefined, 'orders', 2]) expect(await read(xlsx, bytes, { sheet })).toEqual([{ new: 2 }]);
    expect(await read(xlsx, bytes, { sheet: 2026 })).toEqual([{ old: 1 }]);
    await expect(read(xlsx, bytes, { sheet: 'Items' })).rejects.toThrow('the workbook has "2026", "Orders"');
  });

  test('an invalid workbook is rejected with the specific reason', async () => {
    const rows = [text('id'), number(1), number(2)];
    const expectError = async (input, reason) => expect(read(xlsx, await input)).rejects.toThrow(reason);
    await expectError(
      workbook([], { sheet: createSheet(rows).replace(/<row><c><v>2.*/, '') }),
      'is cut off or damaged',
    );
    await expectError((await workbook(rows)).subarray(0, -30), 'is not an xlsx workbook, or is cut off');
    await expectError(Buffer.from('d0cf11e0a1b11ae1', 'hex'), 'old xls workbook');
    await expectError(createZip({ 'a.csv': 'a' }), 'no whole xlsx workbook');
    await expectError(overwriteDeclaredSize(await workbook(rows), 2e9), 'limit of 500 times');
    await expectError(workbook(['<a>'.repeat(300)]), 'nested deeper');
    await expectError(workbook([text('x'.repeat(2e6))]), 'no tag within');
  });

  test('a corrupted sheet throws only DataError', () => {
    const sheet = createSheet([text('a') + text('b'), '<c r="A2" s="1"><v>45366</v></c><c t="s"><f>x</f><v>0</v></c>']);
    const edit = fc.tuple(fc.nat(sheet.length), fc.nat(2), fc.constantFrom('', '9e99', '-', 'Z', '<row>', '&', '"'));
    const property = fc.asyncProperty(edit, async ([at, cut, piece]) => {
      const bytes = await workbook([], { format: 22, sheet: sheet.slice(0, at) + piece + sheet.slice(at + cut) });
      await readAll(xlsx, bytes).catch((error) => expect(error).toBeInstanceOf(DataError));
    });
    return fc.assert(property, createSeededParameters(100));
  });
});

describe('writing', () => {
  test('another library reads the intended types, and no formula', async () => {
    const record = {
      id: '007',
      note: '=1+2',
      qty: 1.5,
      paid: true,
      day: '2024-03-15',
      long: new Decimal('9007199254740993'),
    };
    const { sheets } = await readXlsx(await writeBytes(xlsx, [record], { sheet: 'A & "B"', dates: ['day'] }));
    expect(sheets[0].name).toBe('A & "B"');
    expect(sheets[0].rows).toEqual([
      Object.keys(record),
      ['007', '=1+2', 1.5, true, new Date('2024-03-15'), '9007199254740993'],
    ]);
  });

  test('what a cell cannot hold is refused', async () => {
    await expect(writeBytes(xlsx, [{ a: 'x'.repeat(32_768) }])).rejects.toThrow('a cell holds 32767');
    await expect(writeBytes(xlsx, [{ a: { b: 1 } }])).rejects.toThrow('output record 1: "a"');
    await expect(writeBytes(xlsx, [{ a: '1899-01-01' }], { dates: ['a'] })).rejects.toThrow('before March 1900');
  });

  test('what is written is read back', () => {
    const note = fc.string({ unit: fc.constantFrom('a', ' ', '\r', '\n', '\0', '<', '&', '😀', '_x000D_', '_x0041') });
    const at = fc
      .integer({ min: -2e9, max: 2e9 })
      .map((seconds) => new Date(seconds * 1000).toISOString().slice(0, 19));
    const amount = fc.integer().map((cents) => cents / 100);
    const property = fc.asyncProperty(fc.array(fc.record({ note, at, amount }), { minLength: 1 }), async (records) => {
      expect(await read(xlsx, await writeBytes(xlsx, records, { dates: ['at'] }))).toEqual(records);
    });
    return fc.assert(property, createSeededParameters(40));
  });
});
