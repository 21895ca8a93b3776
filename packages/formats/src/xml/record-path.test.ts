import { expect, test } from 'vitest';
import { read } from '../text-formats.test-support.ts';
import { xml } from './xml.ts';

const ORDERS = '<Export><Open><Order><Id>1</Id></Order></Open></Export>';

test.each([
  ['Ordre', ORDERS, 'Order'],
  ['Orde', ORDERS, 'Order'],
  ['Orders', ORDERS, 'Order'],
  ['Ordres', ORDERS, 'Order'],
  ['ORDER', ORDERS, 'Order'],
  ['Opne/Order', ORDERS, 'Open'],
  ['export/Open/Order', ORDERS, 'Export'],
  ['order_line', '<a><OrderLine/></a>', 'OrderLine'],
  ['Entries', '<a><Entry/></a>', 'Entry'],
  ['Custmr', '<a><Customer id="1"/></a>', 'Customer'],
  ['Order', '<a><Orders><Id/></Orders><Orders><Id/></Orders></a>', 'Orders'],
])('records: %s is a typo', (records, input, found) =>
  expect(read(xml, input, { records })).rejects.toThrow(`but the XML has only "${found}"`),
);

test.each([
  ['Order', '<Orders><Header><OrderId/><Count>0</Count></Header></Orders>'],
  ['Order', '<a><Customer><Orders/></Customer><Customer><Orders/></Customer></a>'],
  ['Entry', '<Entries/>'],
  ['Closed/Order', ORDERS],
  ['Line', ORDERS],
  ['Ntry', '<Stmt><Bal><Ctry>DE</Ctry></Bal><Bal/></Stmt>'],
  ['E1EDP01', '<IDOC><E1EDP02><a/></E1EDP02></IDOC>'],
  ['Status', '<a><State>none</State></a>'],
])('records: %s finds none in %s', async (records, input) => {
  expect(await read(xml, input, { records })).toEqual([]);
});
