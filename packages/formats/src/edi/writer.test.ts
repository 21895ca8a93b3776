import { describe, expect, test } from 'vitest';
import { edifact } from '../edifact/edifact.ts';
import { read, write } from '../text-formats.test-support.ts';
import { x12 } from '../x12/x12.ts';
import { readSegment, writeSegment } from './edi.test-support.ts';

const parties = { sender: 'SELLER', recipient: 'BUYER' };

describe('qualifiers', () => {
  test.each([
    ['LIN**VN*{a}*UP*{b?}', 'LIN**VN*1', 'LIN**VN*1*UP*2'],
    ['LIN**UP*{b?}*VN*{a}', 'LIN****VN*1', 'LIN**UP*2*VN*1'],
    ['N1*ST*{a}*92*{b?}', 'N1*ST*1', 'N1*ST*1*92*2'],
    ['N1*ST*{b?}*92*{a}', 'N1*ST**92*1', 'N1*ST*2*92*1'],
    ['NM1*IL*1*{a}*****MI*{b?}', 'NM1*IL*1*1', 'NM1*IL*1*1*****MI*2'],
    ['PER*IC*{a}*TE*{b?}', 'PER*IC*1', 'PER*IC*1*TE*2'],
    ['PO1**{a}*EA*{b?}*PE', 'PO1**1*EA', 'PO1**1*EA*2*PE'],
    ['HL*{a}**O*{b?}', 'HL*1**O', 'HL*1**O*2'],
    ['HI*ABK:{a}*ABF:{b?}', 'HI*ABK:1', 'HI*ABK:1*ABF:2'],
    ['LIN+{a}++{b?}:EN', 'LIN+1', 'LIN+1++2:EN'],
    ['NAD+DP+{b?}::9++{a}', 'NAD+DP+++1', 'NAD+DP+2::9++1'],
    ['PIA+1+{a}:SA+{b?}:IN', 'PIA+1+1:SA', 'PIA+1+1:SA+2:IN'],
    ['CUX+2:{a}+3:{b?}:11', 'CUX+2:1', 'CUX+2:1+3:2:11'],
    ['BGM+380:::{b?}+{a}', 'BGM+380+1', 'BGM+380:::2+1'],
    ['ALC+A+{a}+++DI:::{b?}', 'ALC+A+1+++DI', 'ALC+A+1+++DI:::2'],
  ])('%s writes %s without the optional value, and reads it back', async (template, without, complete) => {
    for (const [b, segment] of [
      [null, without],
      ['2', complete],
    ]) {
      expect(await writeSegment(template, { a: '1', b })).toBe(segment);
      expect(await readSegment(template, segment)).toEqual({ a: '1', b });
    }
  });

  test('a value without its qualifier, or with another, does not match', async () => {
    for (const segment of ['LIN+1++2', 'LIN+1++:IN']) {
      await expect(readSegment('LIN+{a}++{b?}:EN', segment)).rejects.toThrow('fits nowhere');
    }
  });

  test('an optional group without any value is left out', async () => {
    const messages = { ORDERS: ['BGM', { 'contract?': ['RFF+CT:{number?}', 'DTM+171:{signed?:date}:102'] }] };
    const writeOrder = (contract) => write(edifact, [{ contract }], { ...parties, version: 'D:96A:UN', messages });
    expect(await writeOrder({ number: null })).toContain("'BGM'UNT+3");
    expect(await writeOrder({ signed: '2027-01-04' })).toContain("'BGM'RFF+CT'DTM+171:20270104:102'UNT");
  });
});

describe('envelopes', () => {
  test.each([
    [edifact, 'recipient', 'interchange.recipient'],
    [edifact, 'senderQualifier', 'interchange.senderQualifier'],
    [edifact, 'application', 'interchange.application'],
    [x12, 'sender', 'interchange.sender'],
    [x12, 'applicationSender', 'group.sender'],
    [x12, 'applicationRecipient', 'group.recipient'],
  ])('$0.name refuses a template in $1', (format, option, field) => {
    const { error } = format.writeOptions.safeParse({ [option]: 'A${record.id}' });
    expect(error.issues).toMatchObject([{ path: [option], message: expect.stringContaining(`the field ${field} `) }]);
  });

  test.each([
    ['835', { version: '005010X221A1' }, 'ST*835*0001~'],
    ['837', { version: '005010X222A1' }, 'ST*837*0001*005010X222A1~'],
    ['850', { version: '005010' }, 'ST*850*0001~'],
    ['837', { version: '005010X222A1', implementationReference: false }, 'ST*837*0001~'],
    ['835', { version: '005010X221A1', implementationReference: true }, 'ST*835*0001*005010X221A1~'],
  ])('a %s with %j starts with %s', async (type, options, header) => {
    expect(await write(x12, [{ type, segments: [] }], { ...parties, ...options })).toContain(header);
  });

  test('an error names the delimiters that clash', async () => {
    const getMessage = (format, delimiters) => format.writeOptions.safeParse({ delimiters }).error.issues[0].message;
    expect(getMessage(x12, { component: '^' })).toContain('the component and repetition delimiters are both "^"');
    expect(getMessage(edifact, { element: '*' })).toContain('the element and repetition delimiters are both "*"');
    expect(getMessage(x12, { segment: 'A' })).toContain('the segment delimiter is "A"');
    await expect(read(edifact, "UNA:+.: 'UNB+UNOC:3'")).rejects.toThrow(
      'component and release delimiters are both ":"',
    );
  });
});

describe.each([
  [edifact, 'INVOIC', 'D:96A:UN'],
  [x12, '810', '004010'],
])('recipients in $0.name', (format, type, version) => {
  const writeInvoices = (interchanges, options = {}) =>
    write(
      format,
      interchanges.map((interchange) => ({ type, segments: [], interchange: { sender: 'SELLER', ...interchange } })),
      { version, ...options },
    );
  const twoPartners = [{ recipient: 'NORTH' }, { recipient: 'NORTH' }, { recipient: 'SOUTH' }];

  test('a second recipient is refused', async () => {
    await expect(writeInvoices(twoPartners)).rejects.toThrow(/^output record 3: .*SOUTH.*NORTH.*multipleRecipients/);
    const qualified = ['01', '14'].map((recipientQualifier) => ({ recipient: '123', recipientQualifier }));
    await expect(writeInvoices(qualified)).rejects.toThrow('the recipient is "123:14"');
  });

  test('multipleRecipients allows it', async () => {
    const records = await read(format, await writeInvoices(twoPartners, { multipleRecipients: true }));
    expect(records.map(({ interchange }) => interchange.recipient)).toEqual(['NORTH', 'NORTH', 'SOUTH']);
  });

  test('one recipient may get interchanges of several senders', async () => {
    const output = await writeInvoices([{ recipient: 'NORTH' }, { recipient: 'NORTH', sender: 'MILL' }]);
    expect((await read(format, output)).map(({ interchange }) => interchange.sender)).toEqual(['SELLER', 'MILL']);
  });
});
