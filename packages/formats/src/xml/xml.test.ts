import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { limits } from '../limits.ts';
import { chunkSizes, fuzz, read, readAll, createSeededParameters, write } from '../text-formats.test-support.ts';
import { xml } from './xml.ts';

const content = async (input, options = {}) => (await read(xml, input, options))[0];
const bare = { indent: 0, declaration: false };

describe('reading', () => {
  test('leaves values as they are written', async () => {
    expect(await content('<a><zip>01067</zip><code>12E3</code><p>1.50</p><s> x </s><e/></a>')).toEqual({
      zip: '01067',
      code: '12E3',
      p: '1.50',
      s: ' x ',
      e: '',
    });
  });

  test('gives local names, attributes and text beside them', async () => {
    const input =
      '<n:a xmlns:n="u" n:t="1" t="2">\n <n:p c="EUR">1<![CDATA[<]]>&#x1F600;</n:p>\n <constructor/><__proto__>x</__proto__></n:a>';
    expect(JSON.stringify(await content(input))).toBe(
      '{"@n:t":"1","@t":"2","p":{"@c":"EUR","#text":"1<😀"},"constructor":"","__proto__":"x"}',
    );
  });

  test('gives a record for each named element, with no, one and three lines', async () => {
    const input =
      '\n<?xml version="1.0"?><All><Order n="1"/>\n<Old><Order><L>a</L></Order></Old><Order><L>a</L><L>b</L><L>c</L></Order></All>';
    const { records, places } = await readAll(xml, input, { records: 'Order' });
    expect(records).toEqual([{ '@n': '1' }, { L: 'a' }, { L: ['a', 'b', 'c'] }]);
    expect(places).toEqual(['line 2', 'line 3', 'line 3']);
    expect(await read(xml, input, { records: 'Old/Order', lists: ['L'] })).toEqual([{ L: ['a'] }]);
    expect(await read(xml, '<Orders/>', { records: 'Order' })).toEqual([]);
    await expect(read(xml, input, { records: 'order' })).rejects.toThrow('the XML has only "Order"');
  });

  test('decodes as the declaration says', async () => {
    expect(await content(Buffer.from('<?xml version="1.0" encoding="ISO-8859-15"?><a>\xa4</a>', 'latin1'))).toBe('€');
    expect(await content('<?xml version="1.0" encoding="utf-16"?><a>€</a>')).toBe('€');
    expect(await content(Buffer.from('<a>€</a>', 'utf16le'))).toBe('€');
  });

  test.each([
    ['<a>\n<b>1</b>', 'line 2: unclosed tag: a; the input may be cut off'],
    ['<a>\n<b></c></a>', 'line 2: the closing tag does not match <b>'],
    ['<a/><a/>', 'only one root'],
    ['<a>&nbsp;</a>', 'an entity is not declared'],
    ['<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><a>&e;</a>', '"e" is external'],
    ['<!DOCTYPE a [<!ENTITY e "<b/>">]><a>&e;</a>', 'holds markup'],
    ['<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>', 'into themselves'],
  ])('refuses %j', (input, message) => expect(content(input)).rejects.toThrow(message));

  test('expands text entities up to a limit', async () => {
    const levels = Array.from({ length: 9 }, (_, level) => `<!ENTITY e${level + 1} "${`&e${level};`.repeat(10)}">`);
    const using = (name) => content(`<!DOCTYPE a [<!ENTITY e0 "&#233;&amp;">${levels.join('')}]><a>&${name};</a>`);
    expect(await using('e2')).toBe('é&'.repeat(100));
    await expect(using('e9')).rejects.toThrow('entities expand past the limit');
  });

  test('enforces the limits of nesting and size', async () => {
    const nested = (depth) => content('<a>'.repeat(depth) + '</a>'.repeat(depth));
    expect(await nested(limits.nesting)).toHaveProperty('a.a.a');
    await expect(nested(limits.nesting + 1)).rejects.toThrow('nested deeper');
    const sized = (size) => read(xml, `<a>${'x'.repeat(size - 4)}</a>`, {}, { sizes: [1 << 20] });
    expect((await sized(limits.recordSize))[0]).toHaveLength(limits.recordSize - 4);
    await expect(sized(limits.recordSize + 1)).rejects.toThrow('set read.records');
  });

  test('handles corrupted input', () =>
    fuzz(
      xml,
      `<!DOCTYPE r [<!ENTITY e "x&#65;">]><r>${' '.repeat(230)}<o a="1">&e;<b>é</b>\r\n<b/></o><o><![CDATA[x]]></o></r>`,
      { records: 'o' },
    ));
});

describe('writing', () => {
  test('writes namespaces, attributes, repeats and an explicit order', async () => {
    const invoice = {
      'cac:Line': [{ 'cbc:Amount': { '#text': 1.5, '@currencyID': 'EUR' } }, {}],
      'cbc:Note': null,
      'cbc:ID': 'A&B',
    };
    const options = {
      root: 'Invoice',
      namespace: 'urn:i',
      namespaces: { cac: 'urn:a', cbc: 'urn:b' },
      order: { Invoice: ['cbc:ID'] },
    };
    expect(await write(xml, [invoice], options, { single: true })).toBe(`<?xml version="1.0" encoding="UTF-8"?>
<Invoice xmlns="urn:i" xmlns:cac="urn:a" xmlns:cbc="urn:b">
  <cbc:ID>A&amp;B</cbc:ID>
  <cac:Line>
    <cbc:Amount currencyID="EUR">1.5</cbc:Amount>
  </cac:Line>
  <cac:Line/>
</Invoice>
`);
  });

  test.each([{}, { records: 'o' }])('keeps the names and prefixes of an XML input read with %j', async (options) => {
    const input = '<p:all xmlns:p="u"><p:o p:n="1"><x>1</x></p:o></p:all>\n';
    const { records, shape } = await readAll(xml, input, { prefixes: true, ...options });
    expect(await write(xml, records, bare, shape)).toBe(input);
  });

  test("keeps an input's default namespace, and drops no other silently", async () => {
    const copy = async (input, options = {}) => {
      const { records, shape } = await readAll(xml, input);
      return write(xml, records, { ...bare, ...options }, shape);
    };
    expect(await copy('<a xmlns="u"><b>1</b></a>')).toBe('<a xmlns="u"><b>1</b></a>\n');
    await expect(copy('<a xmlns:p="u"><p:b>1</p:b></a>')).rejects.toThrow('set read.prefixes');
    await expect(copy('<a><b xmlns="u">1</b></a>')).rejects.toThrow('set read.prefixes');
    expect(await copy('<a xmlns:p="u"><p:b>1</p:b></a>', { root: 'c' })).toBe('<c><b>1</b></c>\n');
  });

  test.each([
    [{ 'Order ID': 1 }, '"Order ID" is not an XML name'],
    [{ '@a="1" b': 1 }, 'is not an XML name'],
    [{ 'cbc:ID': 1 }, 'add it to write.namespaces'],
    [{ a: 'x\u0001' }, 'which XML does not allow'],
    [{ a: [[1]] }, 'would hold a list'],
    [{ a: undefined }, 'output record 1: "a" is undefined'],
  ])('refuses %j', (record, message) => expect(write(xml, [record])).rejects.toThrow(message));

  test('round-trips its input', async () => {
    const text = fc.string({
      unit: fc.constantFrom('a', ' ', '&amp;', '<', ']]>', '"', '\r', '\n', '\t', '😀'),
      minLength: 1,
    });
    const leaf = fc.oneof(text, fc.record({ '@at': text, '#text': text }));
    const record = fc.record({
      '@id': text,
      one: leaf,
      many: fc.array(fc.record({ leaf }), { minLength: 2, maxLength: 3 }),
    });
    const property = fc.asyncProperty(fc.array(record, { maxLength: 3 }), chunkSizes, async (records, sizes) => {
      expect(await read(xml, await write(xml, records), { records: 'record' }, { sizes })).toEqual(records);
    });
    await fc.assert(property, createSeededParameters(100));
  });
});

describe('a schema', () => {
  const filesRoot = mkdtempSync(join(tmpdir(), 'yardmaster xsd-'));
  afterAll(() => rmSync(filesRoot, { recursive: true }));
  const createSchema = (body) =>
    `<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:o="urn:o" targetNamespace="urn:o">${body}</schema>`;
  writeFileSync(join(filesRoot, 'qty.xsd'), createSchema('<element name="qty" type="integer"/>'));
  writeFileSync(
    join(filesRoot, 'order.xsd'),
    createSchema(
      '<include schemaLocation="qty.xsd"/><element name="order"><complexType><sequence><element ref="o:qty"/></sequence></complexType></element>',
    ),
  );
  const schema = 'order.xsd';

  test('checks what is read', async () => {
    const order = (qty) => `<?xml version="1.0" encoding="latin1"?><order xmlns="urn:o">\n<qty>${qty}</qty></order>`;
    expect(await read(xml, order(3), { schema }, { filesRoot })).toEqual([{ qty: '3' }]);
    await expect(read(xml, order('x'), { schema }, { filesRoot })).rejects.toThrow(
      /^line 2: not valid against "order.xsd".*qty.*'x'/,
    );
    await expect(read(xml, order(3), { schema: 'absent.xsd' }, { filesRoot })).rejects.toThrow(
      '"absent.xsd" cannot be used',
    );
  });

  test('checks what is written', async () => {
    const order = (qty) =>
      write(xml, [{ qty }], { root: 'order', namespace: 'urn:o', schema }, { single: true, filesRoot });
    expect(await order(3)).toContain('<qty>3</qty>');
    await expect(order(1.5)).rejects.toThrow(/^output line 3: not valid/);
  });

  test('does not make the validator open an external document type', async () => {
    const definitions = join(filesRoot, 'broken.dtd');
    writeFileSync(definitions, '<!not a definition');
    const input = `<!DOCTYPE order [<!ENTITY % d SYSTEM "${encodeURI(definitions)}">%d;]><order xmlns="urn:o"><qty>3</qty></order>`;
    expect(await read(xml, input, { schema }, { filesRoot })).toEqual([{ qty: '3' }]);
  });
});
