// Each entry loads its library and gives a function: from a byte stream to the number of records,
// or from batches of records to bytes. Readers build records, as ours do.
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { fixedWidths } from '../format-cases.mjs';

const decodeUtf8 = (stream) => stream.setEncoding('utf8');

async function countItems(stream, isCounted = () => true) {
  let count = 0;
  await once(
    stream.on('data', (item) => isCounted(item) && count++),
    'end',
  );
  return count;
}

const createBatchWriter = (print) => (batches, sink) => {
  for (const batch of batches) sink(Buffer.from(print(batch)));
};

const split2 = (parse) => async () => {
  const { default: split } = await import('split2');
  return (stream) => countItems(stream.pipe(parse ? split(parse) : split()));
};

const fixedOptions = {
  eol: '\n',
  fields: Object.entries(fixedWidths).map(([property, width]) => ({ property, width })),
};

export const peers = {
  csv: {
    read: {
      async udsv() {
        const { inferSchema, initParser } = await import('udsv');
        return async (stream) => {
          let [parser, count] = [undefined, 0];
          for await (const text of decodeUtf8(stream)) {
            parser ??= initParser(inferSchema(text));
            parser.chunk(text, parser.stringObjs, () => void count++);
          }
          parser.end();
          return count;
        };
      },
    },
    write: {
      async papaparse() {
        const { default: papa } = await import('papaparse');
        return createBatchWriter((batch) => papa.unparse(batch, { header: false, escapeFormulae: true }));
      },
    },
  },
  json: {
    read: {
      'JSON.parse, whole file': () => async (stream) => JSON.parse(Buffer.concat(await stream.toArray())).length,
    },
    write: { 'JSON.stringify': () => createBatchWriter((batch) => JSON.stringify(batch)) },
  },
  jsonl: {
    read: { split2: split2(JSON.parse) },
    write: {
      'JSON.stringify': () => createBatchWriter((batch) => batch.map((record) => JSON.stringify(record)).join('\n')),
    },
  },
  text: {
    read: { split2: split2() },
    write: { 'Array.join': () => createBatchWriter((batch) => batch.join('\n')) },
  },
  xml: {
    read: {
      async saxen() {
        const { Parser } = await import('saxen');
        return async (stream) => {
          const parser = new Parser();
          let [record, text, count] = [{}, '', 0];
          parser.on('openTag', (name) => (name === 'Order' ? (record = {}) : (text = '')));
          parser.on('text', (value, decode) => (text += decode(value)));
          parser.on('closeTag', (name) => (name === 'Order' ? count++ : (record[name] = text)));
          for await (const chunk of decodeUtf8(stream)) parser.write(chunk);
          parser.end();
          return count;
        };
      },
    },
    write: {
      async 'fast-xml-builder'() {
        const { default: Builder } = await import('fast-xml-builder');
        const builder = new Builder({ format: true });
        return createBatchWriter((batch) => builder.build({ Order: batch }));
      },
    },
  },
  xlsx: {
    read: {
      async hucre() {
        const { streamXlsxRows } = await import('hucre/xlsx');
        return async (stream) => {
          let rows = 0;
          for await (const row of streamXlsxRows(Buffer.concat(await stream.toArray()))) rows = row.index;
          return rows;
        };
      },
    },
    write: {
      async hucre() {
        const { writeXlsxStream } = await import('hucre/xlsx');
        return async (batches, sink) => {
          function* rows() {
            for (const batch of batches) for (const record of batch) yield Object.values(record);
          }
          for await (const chunk of Readable.fromWeb(writeXlsxStream(rows(), { name: 'Orders' }))) sink(chunk);
        };
      },
    },
  },
  fixed: {
    read: {
      async '@evologi/fixed-width'() {
        const { Parser } = await import('@evologi/fixed-width');
        return async (stream) => {
          const parser = new Parser(fixedOptions);
          let count = 0;
          for await (const chunk of stream) count += [...parser.write(chunk)].length;
          return count + [...parser.end()].length;
        };
      },
    },
    write: {
      async '@evologi/fixed-width'() {
        const { Stringifier } = await import('@evologi/fixed-width');
        const stringifier = new Stringifier(fixedOptions);
        return createBatchWriter((batch) => batch.reduce((text, record) => text + stringifier.write(record), ''));
      },
    },
  },
  edifact: {
    read: {
      async edifact() {
        const { default: Parser } = await import('edifact/parser.js');
        return async (stream) => {
          const parser = new Parser();
          let [segments, elements, components, count] = [[], [], [], 0];
          parser.encoding('UNOC');
          parser.on('opensegment', (tag) => {
            if (tag === 'UNH') [segments, count] = [[], count + 1];
            segments.push({ tag, elements: (elements = []) });
          });
          parser.on('element', () => elements.push((components = [])));
          parser.on('component', (value) => components.push(value));
          for await (const text of stream.setEncoding('latin1')) parser.write(text);
          parser.end();
          return count;
        };
      },
    },
  },
  x12: {
    read: {
      async 'x12-parser'() {
        const { X12parser } = await import('x12-parser');
        return (stream) => countItems(stream.pipe(new X12parser()), (segment) => segment.name === 'ST');
      },
    },
    write: {
      async 'node-x12'() {
        const { X12Segment } = await import('node-x12');
        const print = ({ tag, elements }) =>
          new X12Segment(tag).setElements(elements.map((parts) => parts.join('>'))).toString();
        return createBatchWriter((batch) => batch.map(({ segments }) => segments.map(print).join('')).join(''));
      },
    },
  },
};
