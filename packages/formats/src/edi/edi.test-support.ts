import { DataError } from '../data-error.ts';
import { edifact } from '../edifact/edifact.ts';
import { read, write } from '../text-formats.test-support.ts';
import { x12 } from '../x12/x12.ts';

/** Counters that start at 1. `values` records the requested names. */
export function createCounters() {
  const values = new Map();
  return { values, next: (name) => Promise.resolve(values.set(name, (values.get(name) ?? 0) + 1).get(name)) };
}

/** Reads an input and returns its acknowledgements. As in a job, a rejected message is a failure without `rejects`. */
export async function acknowledge(format, input, options = {}, { rejects = false } = {}) {
  const context = { fields: { required: [], optional: [] }, counters: createCounters() };
  const reader = format.reader(format.readOptions.parse(options))(context);
  let failure;
  try {
    const { rejected } = reader.push(Buffer.from(input), true);
    if (!rejects) failure ??= rejected?.[0].error;
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    failure = error;
  }
  return (await reader.acknowledgements(failure)).map(({ document }) => String(document));
}

export const createMessage = (body, control = '1', type = 'ORDERS') =>
  [`UNH+${control}+${type}:D:96A:UN`, ...body, `UNT+${body.length + 2}+${control}`].map((text) => `${text}'`).join('');

export const createInterchange = (messages, { una = '', syntax = 'UNOC:3', tail = '' } = {}) =>
  `${una}UNB+${syntax}+BUYER:14+SELLER:14+270131:0915+77${tail}'${messages.join('')}UNZ+${messages.length}+77'`;

export const getBody = (record) => record.segments.slice(1, -1);

/** An X12 interchange with one 850. `:` separates components. */
function createX12Interchange(body: string[], version: string): string {
  const parties = `ZZ*${'BUYER'.padEnd(15)}*ZZ*${'SELLER'.padEnd(15)}`;
  const header = `ISA*00*          *00*          *${parties}*270131*0915*^*${version.slice(0, 5)}*000000077*0*P*:`;
  const group = [`GS*PO*BUY*SELL*20270131*0915*5*X*${version}`, 'ST*850*1', ...body, `SE*${body.length + 2}*1`];
  return `${[header, ...group, 'GE*1*5', 'IEA*1*000000077'].join('~')}~`;
}

const isX12 = (template: string) => /^\w+\*/.test(template);

/** The fields that `template` reads from `segment`. The template's separator selects the standard. */
export async function readSegment(template: string, segment: string, options = {}) {
  const [format, input, messages] = isX12(template)
    ? [x12, createX12Interchange([segment], '005010'), { 850: [template] }]
    : [edifact, createInterchange([createMessage([segment])], { syntax: 'UNOW:4' }), { ORDERS: [template] }];
  const [record] = await read(format, input, { messages, ...options });
  const envelopeKeys = ['type', 'control', 'interchange', 'group', 'segments'];
  return Object.fromEntries(Object.entries(record).filter(([key]) => !envelopeKeys.includes(key)));
}

/** The segment that `template` writes from `fields`, without its terminator. */
export async function writeSegment(template: string, fields: object, options = {}): Promise<string> {
  const [format, dialectOptions] = isX12(template)
    ? [x12, { messages: { 850: [template] }, delimiters: { component: ':' } }]
    : [edifact, { messages: { ORDERS: [template] }, version: 'D:96A:UN' }];
  const allOptions = { sender: 'SELLER', recipient: 'BUYER', lineEnding: 'lf', ...dialectOptions, ...options };
  return (await write(format, [fields], allOptions)).split('\n')[3].slice(0, -1);
}
