import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { detectFormat } from './detect-format.ts';

test.each([
  ["UNA:+.? 'UNB+UNOA:1", '', { format: 'edifact' }],
  ['ISA*00*          *00', '', { format: 'x12' }],
  [gzipSync('a'), '', { wrapper: 'gzip' }],
  ['PK\x03\x04 xl/workbook.xml', '', { format: 'xlsx' }],
  ['PK\x03\x04 a.csv', '', { wrapper: 'zip' }],
  ['{"a":1}\n{"a":2}\n', 'a.json', { format: 'jsonl' }],
  ['{"total":1,"data":{"orders":[{"id":1}]}}', '', { format: 'json', records: 'data.orders' }],
  ['{"id":1,"lines":[{"qty":1}]}', '', { format: 'json' }],
  ['<Export><Part><n>1</n></Part><Part><n>2</n></Part></Export>', '', { format: 'xml', records: 'Part' }],
  ['<Orders><Order><n>1</n></Order></Orders>', '', { format: 'xml', records: 'Order' }],
  ['<Order><n>1</n><L><q/></L><L><q/></L></Order>', '', { format: 'xml' }],
  ['started\nstopped\n', 'app.log', { format: 'text' }],
  ['name\nBolt\n', 'parts.csv', { format: 'csv' }],
])('proposes how to read %j', (sample, name, read) => expect(detectFormat(Buffer.from(sample), name)).toEqual(read));

test('types the columns that are quantities or dates, and no identifiers', () => {
  const sample =
    'orderId;Stadt;plz;qty;price;day;paid\n1;Köln;01067;2;1.234,5;31/01/2027;true\n2;Ulm;89073;;3;01/02/2027;false';
  expect(detectFormat(Buffer.from(sample, 'latin1'))).toEqual({
    format: 'csv',
    encoding: 'windows-1252',
    decimal: ',',
    dateOrder: 'dmy',
    columns: { qty: 'integer', price: 'number', day: 'date', paid: 'boolean' },
  });
});
