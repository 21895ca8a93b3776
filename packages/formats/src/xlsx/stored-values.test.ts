import { describe, expect, test } from 'vitest';
import { createZip } from '../archive/archive.test-support.ts';
import { Decimal } from '../decimal.ts';
import { read } from '../text-formats.test-support.ts';
import { sheetPath, createStaticParts } from './static-parts.ts';
import { xlsx } from './xlsx.ts';

/** A cell is a number, text, or its XML. Every number has `format`, which is a code or the id of a built-in format. */
function createWorkbook(rows, { format = 0, merges = [], parts = {} } = {}) {
  const formatCell = (cell) => {
    if (typeof cell === 'number') return `<c s="1"><v>${cell}</v></c>`;
    return cell.startsWith('<') ? cell : `<c t="inlineStr"><is><t>${cell}</t></is></c>`;
  };
  const sheetData = rows.map((cells) => `<row>${cells.map(formatCell).join('')}</row>`).join('');
  const mergeCells = merges.map((range) => `<mergeCell ref="${String(range)}"/>`).join('');
  const custom =
    typeof format === 'string' ? `<numFmt numFmtId="164" formatCode='${String(format).replaceAll('<', '&lt;')}'/>` : '';
  return createZip({
    ...createStaticParts('Orders'),
    'xl/styles.xml': `<styleSheet><numFmts>${custom}</numFmts><cellXfs><xf/><xf numFmtId="${custom ? 164 : format}"/></cellXfs></styleSheet>`,
    [sheetPath]: `<worksheet><sheetData>${sheetData}</sheetData><mergeCells>${mergeCells}</mergeCells></worksheet>`,
    ...parts,
  });
}

const readRows = async (rows, workbookOptions = {}, options = {}) =>
  (await read(xlsx, await createWorkbook(rows, workbookOptions), options)).map(Object.values);

test.each([
  [46391, 55, undefined, '2027-01-04'],
  [46391, 34, 'date', '2027-01-04'],
  [0.75, 56, undefined, '18:00:00'],
  [46391.75, 56, undefined, '2027-01-04T18:00:00'],
  [46391.75, 14, 'datetime', '2027-01-04T18:00:00'],
  [46391.75, 14, 'date', '2027-01-04'],
  [46391.75, 'h:mm', 'datetime', '2027-01-04T18:00:00'],
  [46391.75, 'h:mm', 'date', '2027-01-04'],
  [46391.75, 'h:mm', undefined, '18:00:00'],
  [10671234, '00000\\-0000', undefined, '01067-1234'],
  [10671234, '00000\\-0000', 'integer', 10671234],
  [1067, '[<=99999]00000;00000\\-0000', undefined, '01067'],
  [10671234, '[<=99999]00000;00000\\-0000', 'text', '01067-1234'],
  [1067, '[Blue]00000_ ;@', undefined, '01067'],
  [417, '"A-"0000', undefined, 'A-0417'],
  [123456789, '0#" "##" "##" "##" "##', undefined, '01 23 45 67 89'],
  [123456, '0000', undefined, '123456'],
  [-5, '000', undefined, -5],
  [5, '00.00', undefined, 5],
  [5, '#,##0 "kg"', undefined, 5],
  [5, '[$€-407] 00', undefined, 5],
  [86399.99999999999, 0, 'integer', 86400],
  [57.120000000000005, 4, undefined, 57.12],
  [1066.9999999999998, '00000', undefined, '01067'],
  [1234567890123.456, 0, undefined, 1234567890123.456],
])('%d in the format %s, with the type %s, is %j', async (value, format, type, expected) => {
  expect(await readRows([['value'], [value]], { format }, { columns: type && { value: type } })).toEqual([[expected]]);
});

test('a number in a text cell loses the rounding error of a printed double, and no other digit', async () => {
  const rows = [['value'], ['0.07000000000000001'], ['0.5'], ['0.070000000000000002']];
  expect(await readRows(rows, {}, { columns: { value: 'number' } })).toEqual([
    [0.07],
    [0.5],
    [new Decimal('0.070000000000000002')],
  ]);
});

test('a sheet without a header is refused', () =>
  expect(readRows([['Bolt', 3]])).rejects.toThrow('row 1: the input seems to have no header'));

describe('totals', () => {
  const ROWS = [
    ['Sku', 'Qty'],
    ['Bolt', 1],
    ['Nut', 2],
  ];
  const createFormula = (formula, attributes = '') => `<c><f ${attributes}>${formula}</f><v>3</v></c>`;

  test.each(['SUM(B2:B3)', 'SUBTOTAL(109,$B$2:$B$3)', 'SUBTOTAL(109,Parts[Qty])', 'ROUND(SUM(B2:B3),2)', 'B2+B3'])(
    'the formula %s marks a total',
    async (formula) => {
      const rows = [...ROWS, ['All', createFormula(formula)]];
      await expect(readRows(rows)).rejects.toThrow('row 4: the last row looks like totals');
      expect(await readRows(rows, {}, { totalRow: 'skip' })).toEqual(ROWS.slice(1));
    },
  );

  test.each(['SUM(C4:D4)', 'SUM(C$2:C4)', 'SUM(B3,C4)', 'B3+1', 'B3', 'SUM(Stock!B2:B3)', 'SUM(Stock[Qty])', 'B2*B3'])(
    'the formula %s does not',
    async (formula) => expect(await readRows([...ROWS, ['Cap', createFormula(formula)]])).toHaveLength(3),
  );

  test('a shared formula marks each of its rows', async () => {
    const [first, second] = ['SUM(B2:B3)', ''].map((formula) => ['All', createFormula(formula, 't="shared" si="0"')]);
    expect(await readRows([...ROWS, first, ...ROWS.slice(1), second], {}, { totalRow: 'skip' })).toHaveLength(4);
  });

  test("a table's totals row needs no formula", async () => {
    const parts = {
      'xl/worksheets/_rels/sheet1.xml.rels':
        '<Relationships><Relationship Type="x/table" Target="../tables/t.xml"/></Relationships>',
      'xl/tables/t.xml': '<table ref="A1:B4" totalsRowCount="1"/>',
    };
    expect(await readRows([...ROWS, ['Average', 1.5]], { parts }, { totalRow: 'skip' })).toEqual(ROWS.slice(1));
  });
});

describe('merged cells', () => {
  const ROWS = [
    ['Order', 'Customer', 'Freight', 'Qty'],
    [7, 'North', 9.5, 2],
    ['', '', '', 4],
    ['', '', '', 1],
    [8, '', 1, 5],
  ];

  test('keys and text are repeated in each row, and other blanks stay', async () => {
    expect(await readRows(ROWS, { merges: ['A2:A4', 'B2:B3'] })).toEqual([
      [7, 'North', 9.5, 2],
      [7, 'North', '', 4],
      [7, '', '', 1],
      [8, '', 1, 5],
    ]);
  });

  test('an amount needs the option', async () => {
    const readFreight = async (mergedCells) =>
      (await readRows(ROWS, { merges: ['C2:C4'] }, { mergedCells })).map((row) => row[2]);
    await expect(readFreight()).rejects.toThrow(/cell C3 .* merged down from row 2; set read\.mergedCells/);
    expect(await readFreight('fill')).toEqual([9.5, 9.5, 9.5, 1]);
    expect(await readFreight('blank')).toEqual([9.5, '', '', 1]);
  });

  test('a heading is not repeated', async () => {
    expect(
      await readRows(
        [
          ['Order', 'Sku'],
          ['', 'Bolt'],
        ],
        { merges: ['A1:A2'] },
      ),
    ).toEqual([['', 'Bolt']]);
  });

  test('keys are repeated far down a sheet', async () => {
    const rows = Array.from({ length: 6000 }, (_, index) => [index >= 1500 && index % 2 ? '' : `A-${index}`, 'Bolt']);
    const merges = rows.flatMap(([key], index) => (key ? [] : [`A${index + 1}:A${index + 2}`]));
    const keys = (await readRows([['Order', 'Sku'], ...rows], { merges })).map(([key]) => key);
    expect(keys).toEqual(rows.map(([key], index) => key || `A-${index - 1}`));
  });
});
