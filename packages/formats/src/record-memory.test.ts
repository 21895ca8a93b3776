import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { csv } from './csv/csv.ts';
import { json } from './json/json.ts';
import { parseJson } from './json/parse.ts';
import { jsonl } from './jsonl/jsonl.ts';
import { read } from './text-formats.test-support.ts';
import { xml } from './xml/xml.ts';

const TOO_MANY_VALUES = 'more than the limit of 10000000 values in one record';
const emptyObjects = `[${'{},'.repeat(2_500_000)}{}]`;
const joinItems = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index)).join('');

test.each([
  ['a document', json, `{"a":${emptyObjects}}`, {}],
  ['an item of a list', json, `[1,${emptyObjects}]`, {}],
  ['an item of a list that is cut off', json, `[[${emptyObjects}`, {}],
  ['an object at the path', json, `{"a":{"b":${emptyObjects}}}`, { records: 'a' }],
  ['a line', jsonl, emptyObjects, {}],
])('millions of objects are refused in %s', (_name, format, input, options) =>
  expect(read(format, input, options, { sizes: [1 << 20] })).rejects.toThrow(TOO_MANY_VALUES),
);

test('keys that are numbers count by their memory', () => {
  expect(() => parseJson(`[${'{"34":0},'.repeat(1_000_000)}0]`)).toThrow(TOO_MANY_VALUES);
});

test('a long document of ordinary values is read exactly', () => {
  const document = parseJson(`[${'{"id":1.5,"note":"[{:,\\""},'.repeat(200_000)}12345678901234567890]`);
  expect([document.length, document[0], String(document.at(-1))]).toEqual([
    200_001,
    { id: 1.5, note: '[{:,"' },
    '12345678901234567890',
  ]);
});

test('an XML record with too many names is refused', async () => {
  const input = `<a${joinItems(700_000, (index) => ` b${index}=""`)}/>`;
  await expect(read(xml, input)).rejects.toThrow('limit of 4000000 elements and attributes');
});

test('schema errors are gathered only up to a limit', async () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'yardmaster-xsd-'));
  const list = '<sequence><element name="b" type="integer" maxOccurs="unbounded"/></sequence>';
  writeFileSync(
    join(directory.path, 'a.xsd'),
    `<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"><complexType>${list}</complexType></element></schema>`,
  );
  const input = `<a>${'<b>x</b>'.repeat(50_000)}</a>`;
  await expect(read(xml, input, { schema: 'a.xsd' }, { filesRoot: directory.path })).rejects.toThrow(
    /^line 1: not valid .*'x'.*\(and at least 1000 more\)$/,
  );
});

test('a long CSV cell keeps each of its doubled quotes', async () => {
  for (const count of [2047, 2048, 2049]) {
    expect(await read(csv, `id,note\n1,"${'""'.repeat(count)}"\n`)).toEqual([{ id: '1', note: '"'.repeat(count) }]);
  }
  expect(await read(csv, `id,note\n1,"${'""""a'.repeat(2000)}"""\n`)).toEqual([
    { id: '1', note: `${'""a'.repeat(2000)}"` },
  ]);
});
