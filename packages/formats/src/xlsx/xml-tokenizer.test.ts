import * as fc from 'fast-check';
import { SaxesParser } from 'saxes';
import { expect, test } from 'vitest';
import { XmlTokenizer } from './xml-tokenizer.ts';

/** What a parser reports, with neighbouring texts joined, or 'refused'. */
function collectEvents(parse) {
  const events = [];
  const text = (more) => (typeof events.at(-1) === 'string' ? events.push(events.pop() + more) : events.push(more));
  try {
    parse({
      open: (name, attributes) => events.push({ name, attributes: { ...attributes } }),
      text: (more) => more !== '' && text(more),
      close: (closes) => events.push({ closes }),
    });
    return events;
  } catch (error) {
    if (error instanceof TypeError || error instanceof RangeError) throw error;
    return 'refused';
  }
}

const tokenize = (xml, step = Infinity) =>
  collectEvents((listener) => {
    const markup = new XmlTokenizer(listener, (cause) => new Error(cause));
    const characters = Array.from(xml);
    for (let offset = 0; offset < characters.length; offset += step)
      markup.push(characters.slice(offset, offset + step).join(''));
    markup.end();
  });

const oracle = (xml) =>
  collectEvents((listener) => {
    const parser = new SaxesParser();
    const local = (name) => name.slice(name.indexOf(':') + 1);
    let depth = 0;
    parser.on('opentag', ({ name, attributes }) => (depth++, listener.open(local(name), attributes)));
    parser.on('closetag', ({ name }) => (depth--, listener.close(local(name))));
    parser.on('text', (text) => depth > 0 && listener.text(text));
    parser.on('cdata', listener.text);
    parser.write(xml).close();
  });

const createTextArbitrary = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
const CHARACTERS = [
  ...Array.from('a1 >=/;#\t\n\rü€😀'),
  '\r\n',
  '&lt;',
  '&amp;',
  '&quot;',
  '&apos;',
  '&gt;',
  '&#13;',
  '&#x1F600;',
];
const space = createTextArbitrary(' ', '\n', '\t', '\r\n');
const name = fc.constantFrom('c', 'v', 'is', 'row', 'x:c', 'r:id', 'xml:space', 'constructor');
const attributeValue = fc.oneof(
  createTextArbitrary(...CHARACTERS, "'").map((value) => `"${value}"`),
  createTextArbitrary(...CHARACTERS, '"').map((value) => `'${value}'`),
);
const attributes = fc
  .uniqueArray(fc.tuple(name, space, space, attributeValue), { selector: ([key]) => key, maxLength: 3 })
  .map((all) => all.map(([key, before, after, value]) => ` ${key}${before}=${after}${value}`).join(''));
const { element } = fc.letrec((tie) => ({
  content: fc.oneof(
    { maxDepth: 3 },
    createTextArbitrary(...CHARACTERS),
    createTextArbitrary(...Array.from('a<&]\r\n')).map((text) => `<![CDATA[${text}]]>`),
    createTextArbitrary(...Array.from('a<>&')).map((text) => `<!--${text}--><?note ${text}?>`),
    tie('element'),
  ),
  element: fc
    .tuple(name, attributes, space, fc.option(fc.array(tie('content'), { maxLength: 4 })))
    .map(([tag, given, gap, inside]) => `<${tag}${given}${gap}${inside ? `>${inside.join('')}</${tag}${gap}>` : '/>'}`),
}));
const document = fc
  .tuple(fc.constantFrom('', '<?xml version="1.0"?>\r\n'), element, space)
  .map((parts) => parts.join(''));
const step = fc.integer({ min: 1, max: 40 });

test('a part reads as saxes reads it, however it is split into chunks', () => {
  return fc.assert(
    fc.property(document, step, (xml, length) => {
      expect(oracle(xml)).not.toBe('refused');
      expect([tokenize(xml), tokenize(xml, length)]).toEqual([oracle(xml), oracle(xml)]);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('a part that is cut off is refused', () => {
  return fc.assert(
    fc.property(document, fc.nat(), step, (xml, cut, length) => {
      expect(tokenize(xml.slice(0, cut % xml.trimEnd().length), length)).toBe('refused');
    }),
    { seed: 2, numRuns: 1000 },
  );
});

test.each([
  '<a></b>',
  '<a></a></a>',
  '<a/><b/>',
  '<a/>b',
  'b<a/>',
  '<>1</>',
  '<a/ >',
  '<a b></a>',
  '<a b=1></a>',
  '<a ="1"></a>',
  '<a b="1" b="2"/>',
  '<a>&</a>',
  '<a>&nbsp;</a>',
  '<a b="&#0;"/>',
  '<a>&#xD800;</a>',
  '<a>&#x110000;</a>',
  '<a>\u0001</a>',
  '<a><![CDATA[\u0001]]></a>',
  '<a><!b></a>',
  '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>',
])('%j is refused', (xml) => {
  expect([oracle(xml), tokenize(xml), tokenize(xml, 1)]).toEqual(['refused', 'refused', 'refused']);
});
