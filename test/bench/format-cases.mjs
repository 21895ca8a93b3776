// The data of the format benchmark, and how Yardmaster reads and writes it.
import { formats } from '@yardmaster/formats';

const customers = ['Northwind Tools', 'Müller & Söhne', 'Bolts, Nuts and More', 'Harbour Supply', 'The "Best" Valves'];

const createOrder = (index) => ({
  id: `PO-${100_000 + index}`,
  customer: customers[index % customers.length],
  sku: `SKU-${(index * 7919) % 100_000}`,
  qty: 1 + (index % 97),
  price: ((index * 104_729) % 100_000) / 100,
  ordered: `2027-0${1 + (index % 9)}-${10 + (index % 19)}`,
  status: index % 11 === 0 ? 'cancelled' : 'open',
});

const createSegment = (tag, ...elements) => ({
  tag,
  elements: elements.map((element) => [element].flat().map(String)),
});

const createLines = (index, createSegments) =>
  [0, 1, 2, 3, 4].flatMap((line) => createSegments(createOrder(index * 5 + line), line + 1));

const partners = { sender: 'NORTHWIND', recipient: 'HARBOUR' };

export const fixedWidths = { id: 10, customer: 24, sku: 10, qty: 4, price: 8, ordered: 10, status: 10 };

export const cases = {
  csv: { record: createOrder },
  json: { record: createOrder },
  jsonl: { record: createOrder },
  text: { record: (index) => Object.values(createOrder(index)).join(' ') },
  xml: { record: createOrder, read: { records: 'Order' }, write: { root: 'Orders', records: 'Order' } },
  xlsx: { record: createOrder, maxRecords: 1_000_000 },
  fixed: {
    record: (index) =>
      Object.fromEntries(Object.entries(createOrder(index)).map(([key, value]) => [key, String(value)])),
    read: { fields: fixedWidths },
    write: { fields: fixedWidths },
  },
  edifact: {
    record: (index) => ({
      type: 'ORDERS',
      segments: [
        createSegment('BGM', 220, createOrder(index).id, 9),
        createSegment('DTM', [137, 20270131, 102]),
        ...createLines(index, ({ sku, qty, price }, line) => [
          createSegment('LIN', line, '', [sku, 'SA']),
          createSegment('QTY', [21, qty]),
          createSegment('PRI', ['AAA', price]),
        ]),
      ],
    }),
    write: { ...partners, version: 'D:96A:UN' },
  },
  x12: {
    record: (index) => ({
      type: '850',
      segments: [
        createSegment('BEG', '00', 'SA', createOrder(index).id, '', 20270131),
        ...createLines(index, ({ sku, qty, price }, line) => [
          createSegment('PO1', line, qty, 'EA', price, '', 'VP', sku),
        ]),
      ],
    }),
    write: partners,
  },
};

/** `count` records in batches of 500. A few batches repeat, so that the data itself takes little memory. */
export function createBatches(name, count) {
  const pool = Array.from({ length: 8 }, (_, batch) =>
    // Records that come from a reader have flat strings, unlike those joined from pieces above.
    JSON.parse(JSON.stringify(Array.from({ length: 500 }, (_, index) => cases[name].record(batch * 500 + index)))),
  );
  return Array.from({ length: Math.ceil(count / 500) }, (_, batch) =>
    count - batch * 500 < 500 ? pool[batch % 8].slice(0, count % 500) : pool[batch % 8],
  );
}

const getFormat = (name) => formats.find((format) => format.name === name);
const counters = { next: () => Promise.resolve(1) };

async function drain(result, consume) {
  if (Symbol.asyncIterator in result) for await (const item of result) consume(item);
  else consume(result);
}

export async function read(name, chunks) {
  const format = getFormat(name);
  const open = format.reader(format.readOptions.parse(cases[name].read ?? {}));
  const reader = open({ fields: { required: [], optional: [] }, counters });
  let count = 0;
  const consume = (batch) => (count += batch.records.length);
  for await (const chunk of chunks) await drain(reader.push(chunk, false), consume);
  await drain(reader.push(new Uint8Array(), true), consume);
  return count;
}

export async function write(name, batches, sink) {
  const format = getFormat(name);
  const writer = format.writer(format.writeOptions.parse(cases[name].write ?? {}))({ single: false, counters });
  for (const batch of batches) await drain(writer.push(batch, false), sink);
  await drain(writer.push([], true), sink);
}
