import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll } from 'vitest';
import { createZip } from '../../../packages/formats/src/archive/archive.test-support.ts';
import { createInterchange, createMessage } from '../../../packages/formats/src/edi/edi.test-support.ts';
import { createStaticParts } from '../../../packages/formats/src/xlsx/static-parts.ts';
import { createTempDirectory } from '../../support/servers.ts';
import { runConversion } from './conversion.ts';
import { testLimit, createNestedText, expectPeakMemoryBelow, createArray, createText } from './table.ts';

expectPeakMemoryBelow(1200);
const directory = createTempDirectory();
afterAll(() => directory.remove());

const read = (options, input, more = {}) =>
  runConversion({ read: options, steps: [{ filter: 'false' }], write: { format: 'jsonl' }, ...more }, input, {
    filesRoot: directory.path,
  });
const roughly = { roughly: true };
const TOO_LARGE = /larger than the limit of 32 MiB/;
const TOO_DEEP = /nested deeper than the limit/;

testLimit('A CSV row', TOO_LARGE, (size) => read({ format: 'csv', delimiter: ',' }, `a\n${createText(size)}\n`));
testLimit('Cells in a CSV row', /more than the limit of \d+ cells/, (size) =>
  read({ format: 'csv', delimiter: ',', header: false }, `${createArray(size, String).join()}\n`),
);

testLimit('A line of text, JSON Lines or fixed width', TOO_LARGE, (size) =>
  read({ format: 'jsonl' }, `"${createText(size - 2)}"\n`),
);
testLimit('A line of text, JSON Lines or fixed width', TOO_LARGE, (size) =>
  read({ format: 'fixed', fields: { a: 1 } }, `${'x'.padEnd(size)}\n`),
);

testLimit('A JSON document, or an item of a list that streams', TOO_LARGE, (size) =>
  read({ format: 'json' }, `{"a":"${createText(size - 8)}"}`),
);
testLimit('A JSON document, or an item of a list that streams', TOO_LARGE, (size) =>
  read({ format: 'json' }, `[1,"${createText(size - 2)}"]`),
);
testLimit('Values in a JSON record, [weighted](#values-in-a-record)', /values in one record/, (size) =>
  read({ format: 'jsonl' }, `[${'{},'.repeat(Math.floor(size / 4) - 2)}0,0,0,0${',0'.repeat(size % 4)}]`),
);
testLimit(
  'Values in a JSON record, [weighted](#values-in-a-record)',
  /values in one record/,
  (size) => read({ format: 'json' }, `{${createArray(Math.floor(size / 7), (index) => `"${index}":0`).join()}}`),
  roughly,
);
testLimit('Nesting of JSON', TOO_DEEP, (size) => read({ format: 'json' }, createNestedText(size, '{"a":', '}', '1')));
testLimit('Digits of a number, and its exponent', /limit of 1000 digits/, (size) =>
  read({ format: 'json' }, '7'.repeat(size)),
);
testLimit('Digits of a number, and its exponent', /limit of 1000 digits/, (size) =>
  read({ format: 'json' }, `1e${size}`),
);

testLimit('An XML record', TOO_LARGE, (size) => read({ format: 'xml' }, `<a>${createText(size)}</a>`), roughly);
testLimit(
  'Elements and attributes in an XML record, weighted',
  /elements and attributes/,
  (size) => read({ format: 'xml' }, `<a>${'<b/>'.repeat(size)}</a>`),
  roughly,
);
testLimit('Entities that an XML document declares', /limit of \d+ entities/, (size) =>
  read({ format: 'xml' }, `<!DOCTYPE a [${createArray(size, (index) => `<!ENTITY e${index} "x">`).join('')}]><a/>`),
);
testLimit('Nesting of XML', TOO_DEEP, (size) => read({ format: 'xml' }, createNestedText(size, '<a>', '</a>')));
testLimit(
  'Expansion of XML entities in one document',
  /entities expand past/,
  (size) =>
    read({ format: 'xml' }, `<!DOCTYPE a [<!ENTITY e "${createText(1000)}">]><a>${'&e;'.repeat(size / 1000)}</a>`),
  roughly,
);
testLimit('An XML document that is checked against a schema', /that a schema can check/, (size) => {
  const schema = '<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="a"/></schema>';
  writeFileSync(join(directory.path, 'any.xsd'), schema);
  const items = `<b>${createText(9993)}</b>`.repeat(Math.floor((size - 7) / 10_000));
  return read({ format: 'xml', records: 'a/b', schema: 'any.xsd' }, `<a>${items.padEnd(size - 7)}</a>`);
});

const readSegments = (segments) => read({ format: 'edifact' }, createInterchange([createMessage(segments)]));
testLimit('An EDI segment that is not binary', /ends the segment within/, (size) =>
  readSegments([`FTX+${createText(size - 4)}`]),
);
testLimit(
  'An EDI message',
  /has more than \d+ characters/,
  (size) => readSegments(createArray(size / 10_000, () => `FTX+${createText(9996)}`)),
  roughly,
);
testLimit(
  'Values in an EDI message',
  /or \d+ values/,
  (size) => readSegments(createArray(size / 1000, () => `FTX+${'1:'.repeat(999)}1`)),
  roughly,
);
testLimit('Envelopes of one input that are acknowledged', /cannot be acknowledged/, (size) => {
  const createGroup = (index) =>
    `UNG+ORDERS+A+B+270131:0915+${index}+UN+D:96A'${createMessage([], String(index))}UNE+1+${index}'`;
  // The interchange and the first 10,000 messages count too.
  const input = createInterchange(createArray(size - 10_001, createGroup));
  return read({ format: 'edifact' }, input, { acknowledge: { profile: 'outbox' } });
});

const EXPANDS = /expands to more than/;
const unpack = (packed) => read({ format: 'text', wrapper: 'gzip' }, packed);
const lines = (size) => Buffer.alloc(size, `${createText(65_535)}\n`);
testLimit('Unpacked size, whatever the packed size', EXPANDS, (size) => unpack(gzipSync(lines(size))));
testLimit(
  'Unpacked size beyond that',
  EXPANDS,
  async (ratio) => {
    const regular = lines(70e6);
    const { length } = await createZip({ regular, filler: '' });
    // Incompressible bytes bring the file to the expected compression ratio.
    const filler = randomBytes(Math.round((regular.length - ratio * length) / (ratio - 1)));
    return read({ format: 'text', wrapper: 'zip' }, await createZip({ regular, filler }));
  },
  roughly,
);
testLimit('Entries in a zip archive', /limit of \d+ entries/, async (size) => {
  // A library takes minutes for this many entries, so this repeats one entry in the central directory.
  const seed = await createZip({ 'a.txt': 'a', 'folder/': '' });
  const [start, second, end] = [
    seed.indexOf('PK\x01\x02'),
    seed.lastIndexOf('PK\x01\x02'),
    seed.lastIndexOf('PK\x05\x06'),
  ];
  const body = Buffer.concat([seed.subarray(0, second), ...createArray(size - 1, () => seed.subarray(second, end))]);
  const zip64 = Buffer.alloc(76);
  zip64.write('PK\x06\x06');
  zip64.write('PK\x06\x07', 56);
  const fields = { 4: 44, 24: size, 32: size, 40: body.length - start, 48: start, 64: body.length, 72: 1 };
  for (const [index, value] of Object.entries(fields)) zip64.writeUInt32LE(value, Number(index));
  return read({ format: 'text', wrapper: 'zip' }, Buffer.concat([body, zip64, seed.subarray(end).fill(0xff, 8, 20)]));
});

const readSheet = async (rows: string, texts = '', options = {}, trailer = '') => {
  const links = `<Relationship Id="a" Type="x/worksheet" Target="sheet.xml"/><Relationship Id="b" Type="x/sharedStrings" Target="texts.xml"/>`;
  const parts = {
    '_rels/.rels': createStaticParts('')['_rels/.rels'],
    'xl/_rels/workbook.xml.rels': `<Relationships>${links}</Relationships>`,
    'xl/workbook.xml': '<workbook><sheet name="Orders" r:id="a"/></workbook>',
    'xl/texts.xml': `<sst>${texts}</sst>`,
    'xl/sheet.xml': `<worksheet><sheetData>${rows}</sheetData>${trailer}</worksheet>`,
  };
  return read({ format: 'xlsx' }, await createZip(parts, options));
};
const createCell = (text: string) => `<c t="inlineStr"><is><t>${text}</t></is></c>`;
testLimit("A workbook's shared texts, as XML", /128 MiB/, (size) =>
  readSheet(
    `<row>${createCell('a')}</row>`,
    `<si><t>${createText(9984)}</t></si>`.repeat(size / 10_000).padEnd(size - 11),
    {
      compress: false,
    },
  ),
);

testLimit('Ranges merged down in a sheet', /merged ranges/, (size) => {
  const ranges = '<mergeCell ref="B5:B6"/>'.repeat(size);
  const rows = `<row>${createCell('a')}${createCell('b')}</row><row>${createCell('x')}</row>`;
  return readSheet(rows, '', { compress: false }, `<mergeCells>${ranges}</mergeCells>`);
});
const writeSheet = (records: string) =>
  runConversion({ read: { format: 'jsonl' }, write: { format: 'xlsx' } }, records);
testLimit('Rows written to a sheet', /at most \d+ rows/, (size) => writeSheet('{"a":1}\n'.repeat(size - 1)));
testLimit('Columns of a sheet', /at most \d+ columns/, (size) =>
  writeSheet(JSON.stringify(Object.fromEntries(createArray(size, (index) => [`c${index}`, 1])))),
);
testLimit('Text written to a cell', /but a cell holds/, (size) => writeSheet(`{"a":"${createText(size)}"}`));
