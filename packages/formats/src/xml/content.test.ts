import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { read, readAll, createSeededParameters, write } from '../text-formats.test-support.ts';
import { getMixedText } from './layout.ts';
import { xml } from './xml.ts';

const XSI = 'http://www.w3.org/2001/XMLSchema-instance';

const readRoot = async (input, options = {}) => (await read(xml, input, options))[0];

async function copyXml(input, { readOptions = {}, writeOptions = {}, transform = (record) => record } = {}) {
  const { records, shape } = await readAll(xml, input, readOptions);
  const output = await write(xml, records.map(transform), { indent: 0, declaration: false, ...writeOptions }, shape);
  return output.trimEnd();
}

describe('xsi:nil', () => {
  test.each([
    ['<b xsi:nil="true"/>', null],
    ['<b xsi:nil="1">\n</b>', null],
    [`<b xmlns:i="${XSI}" i:nil="true"/>`, null],
    ['<b xsi:type="xs:date" xsi:nil="true"/>', null],
    ['<b xsi:nil="true"/><b>1</b>', [null, '1']],
    ['<b xsi:nil="false">1</b>', '1'],
    ['<b xsi:nil="true">1</b>', '1'],
    ['<b unit="kg" xsi:nil="true"/>', { '@unit': 'kg', '#text': null }],
    ['<b xmlns:o="urn:other" o:nil="true"/>', { '@nil': 'true' }],
  ])('%s is %j', async (element, expected) => {
    expect(await readRoot(`<a xmlns:xsi="${XSI}">${element}</a>`)).toEqual({ b: expected });
  });

  test.each([false, true])('has a prefix that is declared outside the record, with prefixes: %s', async (prefixes) => {
    const input = `<all xmlns:i="${XSI}"><a><b i:nil="true"/></a></all>`;
    expect(await read(xml, input, { records: 'a', prefixes })).toEqual([{ b: null }]);
  });

  test('is written again, while another null is left out', async () => {
    const input = `<a xmlns:xsi="${XSI}"><b xsi:nil="true"/><c>1</c><c xsi:nil="true"/><d xsi:type="t" xsi:nil="true"/></a>`;
    const transform = (record) => ({ ...record, e: null });
    expect(await copyXml(input, { readOptions: { prefixes: true }, transform })).toBe(input);
    const declared = `<a><b xmlns:xsi="${XSI}" xsi:nil="true"/></a>`;
    expect(await copyXml(declared)).toBe(declared);
  });
});

describe('mixed content', () => {
  test.each([
    ['Do <b>not</b> ship', 'Do not ship'],
    ['<b>Do</b> <i>not</i>', 'Do not'],
    ['<b>a</b>b<i x="1">c</i><b>d</b>', 'abcd'],
    ['<p><b>a</b>\n<i>b</i><b>c</b></p>!', 'a\nbc!'],
    ['a<p><b>b</b><i>c</i><b>d</b></p>', 'abcd'],
    ['a<![CDATA[<]]><b>&amp;</b><!-- c -->😀', 'a<&😀'],
    ['Mill Lane 1<br/>2nd floor', 'Mill Lane 1\n2nd floor'],
    ['\n  <b>1</b>\n  <i>2</i>\n', undefined],
  ])('the text of %j is %j', async (content, expected) => {
    expect(getMixedText(await readRoot(`<a>${content}</a>`))).toBe(expected);
  });

  test('any content is written as it was read, also after a round trip through JSON', async () => {
    const { content } = fc.letrec((tie) => ({
      content: fc
        .array(fc.oneof({ maxDepth: 3 }, fc.constantFrom('x', ' ', '\n', '&amp;'), tie('element')), {
          maxLength: 4,
        })
        .map((parts) => parts.join('')),
      element: fc
        .tuple(fc.constantFrom('b', 'i'), tie('content'))
        .map(([name, inner]) => (inner ? `<${name}>${inner as string}</${name}>` : `<${name}/>`)),
    }));
    const property = fc.asyncProperty(content, async (inner) => {
      const input = `<a>${inner}.</a>`;
      const transform = (record) => JSON.parse(JSON.stringify(record));
      expect(await copyXml(input, { writeOptions: { indent: 2 }, transform })).toBe(input);
    });
    await fc.assert(property, createSeededParameters(200));
  });

  test.each([
    [{ b: 'never' }, '<a>Do <b>never</b> ship</a>'],
    [{ b: null }, '<a>Do  ship</a>'],
    [{ i: 'now' }, '<a>Do <b>not</b> ship<i>now</i></a>'],
    [{ '#text': 'hidden' }, '<a><b>not</b>hidden</a>'],
  ])('the change %j is written', async (change, expected) => {
    const transform = (record) => ({ ...record, ...change });
    expect(await copyXml('<a>Do <b>not</b> ship</a>', { transform })).toBe(expected);
  });

  test('elements that alternate keep their order, with no further field', async () => {
    const input = '<a>\n  <h>1</h>\n  <l>2</l>\n  <h>3</h>\n  <l>4</l>\n</a>';
    expect(JSON.stringify(await readRoot(input))).toBe('{"h":["1","3"],"l":["2","4"]}');
    expect(await copyXml(input, { writeOptions: { indent: 2 } })).toBe(input);
    const writeOptions = { order: { a: ['l', 'h'] } };
    expect(await copyXml(input, { writeOptions })).toBe('<a><l>2</l><l>4</l><h>1</h><h>3</h></a>');
  });
});

test('a long text is escaped and encoded whole', async () => {
  const record = { '@at': `"${'😀'.repeat(70_000)}`, '#text': `&${'😀<'.repeat(70_000)}` };
  expect(await read(xml, await write(xml, [record]), { records: 'record' })).toEqual([record]);
});
