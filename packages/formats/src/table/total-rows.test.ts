import { describe, expect, test } from 'vitest';
import { csv } from '../csv/csv.ts';
import { fuzz, read, readAll } from '../text-formats.test-support.ts';

/** In `table`, `|` separates the lines, and `>` marks those that are no records. */
async function expectTotals(table, options = {}, context = {}) {
  const lines = table.split('|');
  const input = lines.map((line) => line.replace(/^>/, '')).join('\n');
  const getLocations = (isIncluded) =>
    lines.flatMap((line, index) => (index > 0 && isIncluded(line) ? [`line ${index + 1}`] : []));
  const expectedRecords = getLocations((line) => /^(?!>).*[^,;]/.test(line));

  const rejectedResult = await readAll(csv, input, options, context);
  expect(rejectedResult.rejected.map(({ error }) => error.place.text)).toEqual(
    getLocations((line) => line.startsWith('>')),
  );
  for (const { error } of rejectedResult.rejected) expect(error.message).toContain('set read.totalRow to skip or keep');
  expect(rejectedResult.places).toEqual(expectedRecords);
  const skipped = await readAll(csv, input, { ...options, totalRow: 'skip' }, context);
  expect([skipped.places, skipped.rejected]).toEqual([expectedRecords, []]);
}

const INVOICES = 'Customer,Invoice,Amount|North,1,10.00|North,2,5.00';

test.each([
  `${INVOICES}|>North Total,,15.00|South,3,7.00|>South Total,,7.00|>Grand Total,,22.00`,
  `${INVOICES}|>,,15.00|South,3,7.00|>,,7.00|>,,22.00`,
  `${INVOICES}|>North,,15.00|South,3,7.00|>South,,7.00`,
  `${INVOICES}|>North,Total,15.00|South,3,7.00|>South,Total,7.00`,
  `${INVOICES}|>Subtotal,,15.50|South,3,7.00`,
  `${INVOICES}|>Total,,15.00|,,|>Printed 2027-01-05,,|>Page 1`,
  `${INVOICES}|>Total,,99|>Printed:,2027-01-05,`,
  `${INVOICES}|>,Total:,15.00`,
  `${INVOICES}|>Total,2 invoices,15.00`,
  `${INVOICES}|>Total,2,15.00`,
  `${INVOICES}|>Total,15.00`,
  'Customer,Invoice,Amount|East,1,4|North,2,10|North,3,5|>North Total,,15|South,4,7',
  'Customer,Invoice,Amount|>Total,,15|North,1,10|South,2,5',
  'Customer,Amount|North,10|>Total,10|South,5|East,7|>Total,12|>Grand Total,22',
  'Sku,Qty,Price,Amount|Bolt,2,5,10|Nut,4,2,8|>Total,6,3.5,18',
  'Sku,Amount|Bolt,3.33|Nut,3.33|Cap,3.33|>Total,10.00',
  'Day,Text,Amount|2027-01-04,Rent,-$700.00|2027-01-05,Pay,"$1,200.50"|>,,$500.50',
  'Kunde;Betrag|Nord;1.200|Süd;800|>Summe;2.000',
  'Kunde;Nr;Betrag|Nord;1;1.200,50 €|Süd;2;0,25 €|>Kopā;;1.200,75 €',
])('finds the totals in %s', (table) => expectTotals(table));

test.each([
  'TOTAL',
  ' Total ',
  '** Total **',
  'Gesamt',
  'Zwischensumme',
  'Total général',
  'Totaal',
  'Razem',
  'ИТОГО',
  '合計',
  '합계',
  'Summe Nord',
  'Total (EUR)',
])('knows the label %j', (label) => expectTotals(`Name,Amount|North,10|South,5|>${label},15|East,1`));

test.each([
  'Sku,Qty|Bolt,1|Nut,2|Cap,3',
  'Sku,Qty|Bolt,10|Nut,20|Cap,30',
  'Sku,Note,Qty|Bolt,a,1|Nut,b,2|Cap,,3',
  'Sku,Note,Qty|Bolt,a,10|Nut,b,20|Cap,,30',
  'Sku,Qty|Bolt,1|Nut,2|Total Care shampoo,3',
  'Order,Sku,Qty|A-1,Bolt,1|,Nut,2|,Cap,3',
  'Order,Qty|A-1,1|,2|,3',
  `${INVOICES}|Total,3,7.00`,
  `${INVOICES}|Total,,7.00|South,4,1.00`,
  `${INVOICES}|Total Energies,,7.00`,
  `${INVOICES}|,3,7.00`,
  'Customer,Invoice,Qty|North,R-1,1|South,R-2,2|Total,R-3,3',
  'Customer,Invoice,Amount,Note|North,1,10,|South,2,5,late|Total,3,7,',
  'Customer,City,Note|North,Oslo,a|Total,Paris,',
  'Customer|North|Total',
])('reads every row of %s', (table) => expectTotals(table));

test('a heading between groups is a record, and totalRow: keep reads totals', async () => {
  await expectTotals(`${INVOICES}|>Total,,15.00|South,,|South,3,7.00`);
  expect(await read(csv, 'a,b\nx,10\ny,5\nTotal,15', { totalRow: 'keep' })).toHaveLength(3);
});

describe('beyond the first 1,000 rows', () => {
  const createRows = (count, getAmount = () => 10) =>
    Array.from({ length: count }, (_, index) => `North,R-${index},${getAmount(index)}`).join('|');
  const TABLE = `Customer,Invoice,Amount|${createRows(1200)}`;
  const context = { sizes: [4099], fields: { required: ['Amount'], exhaustive: true } };

  test.each([
    '>Total,,12000|>Printed today,,',
    '>,,12000',
    '>Total,1200,12000|South,R-1,5|>Total,1,5|East,R-2,1',
    '>,Summe,12000',
    '>North Total,,12000|South,R-1,5',
    '>Kopā,,12000',
    'Total,R-9,7',
    'Total,9,7',
    'South,,7|,R-1,5|,,5',
  ])('classifies %s', (rows) => expectTotals(`${TABLE}|${rows}`, {}, context));

  test('finds the total of amounts with both signs', () =>
    expectTotals(`Customer,Invoice,Amount|${createRows(1200, (index) => (index % 2 ? -9 : 10))}|>,,600`, {}, context));

  test.each(['North,Total,70', ',,70', 'North Total,7,70'])('knows the subtotal %s by earlier ones', (subtotal) =>
    expectTotals(`Customer,Invoice,Amount${`|${createRows(7)}|>${subtotal}`.repeat(200)}`, {}, context),
  );

  test('does not skip a row that only lacks the key that subtotals lack', async () => {
    const input = `Customer,Invoice,Amount${`|${createRows(7)}|North,,70`.repeat(200)}`.replaceAll('|', '\n');
    await expect(read(csv, input, { totalRow: 'skip' })).rejects.toThrow(
      'the row has the blank cells of earlier totals',
    );
  });
});

test('handles corrupted input', () =>
  fuzz(csv, `${INVOICES}|Total,,15.00|South,3,="7"|,,7|Printed,,\x1a`.replaceAll('|', '\n'), { totalRow: 'skip' }));
