import { expect, test } from 'vitest';
import { csv } from '../csv/csv.ts';
import { read, readAll } from '../text-formats.test-support.ts';

test.each([
  '2027-01-04,Corner cafe,-7.50',
  '04.01.2027;Miete;-1.400,00 €\n05.01.2027;Strom;-85,20 €',
  '1,Bolt\n2,Nut',
  'Bolt,2,5.00,10.00\nNut,1,2.00,2.00',
  'Bolt,n/a,3\nNut,2,4',
  'Bolt,3\nNut,n/a\nCap,4',
  '2025,Bolt\n2026,Nut',
  'PO-4711,open\nPO-4712,closed',
  'ann@example.com,Ann\nbob@example.com,Bob',
  '4012345678901\n4012345678918',
])('refuses %j, which has no header', (input) =>
  expect(read(csv, input)).rejects.toThrow(/^line 1: the input seems to have no header.*read\.header/),
);

test.each([
  'id,name',
  'Region,2025,2026',
  'Region,2025,2026\nNorth,10,20',
  '2025,2026\n10,20',
  'Product,2027-01-01,2027-02-01\nBolt,10,20',
  'Name,2027-01-04,2027-01-05\nAnn,early,late',
  'Model,36,38,40\nBoot,1,0,2',
  'id,10,50\n7,1.5,1.2',
  'col1,col2\nval1,val2',
  'Region,2025,2026\nNorth,n/a,n/a\nSouth,1,2',
  'Account,Balance\nOpening balance,100\nCash,unknown\nBank,5',
])('takes the first row of %j as the header', async (input) => {
  const { shape, records } = await readAll(csv, input);
  const lines = input.split('\n');
  expect([shape.columns.join(), records.length]).toEqual([lines[0], lines.length - 1]);
});

test('a header of values is accepted if its line is stated, or the profile names one of its columns', async () => {
  const input = 'Sku,10,50\nBolt,3,2';
  const expected = [{ Sku: 'Bolt', 10: '3', 50: '2' }];
  expect(await read(csv, input, { header: 1 })).toEqual(expected);
  expect(await read(csv, input, {}, { fields: { required: ['Sku'] } })).toEqual(expected);
  await expect(read(csv, input, {}, { fields: { required: ['qty'] } })).rejects.toThrow('no header');
});

test.each([
  'Opening balance;100,00',
  'Opening balance;100,00 EUR\nClosing balance;92,50 EUR',
  'Opening balance;100,00;',
  'Kontostand;31.01.2027;1.234,56 EUR',
  'Account;12345678\nOpening balance;100,00\nClosing balance;92,50',
  'Account;Main account;\nSaldo;100,00;',
  'Account;Main account\nBalance;100,00\n',
  '"Konto:";"DE02 / Giro";\n\n"Von:";"01.01.2027";\n"Kontostand vom 31.01.2027:";"92,50 EUR";\n',
  'Description;;Summary\nBeginning balance;;100,00\nTotal debits;;-7,50\nEnding balance;;92,50\n',
  'Statement\nOpening balance;100,00;Closing balance;92,50',
])('skips %j above the header', async (preamble) => {
  expect(await read(csv, `${preamble}\nDate;Text;Amount\n04.01.2027;Cafe;-7,50\n`)).toEqual([
    { Date: '04.01.2027', Text: 'Cafe', Amount: '-7,50' },
  ]);
});
