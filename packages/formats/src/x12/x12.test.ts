import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { DataError } from '../data-error.ts';
import { acknowledge, getBody } from '../edi/edi.test-support.ts';
import { chunkSizes, fuzz, read, createSeededParameters, write, writeBytes } from '../text-formats.test-support.ts';
import { x12 } from './x12.ts';

beforeAll(() => void vi.setSystemTime('2027-02-01T08:30:00Z'));
afterAll(() => void vi.useRealTimers());

const isa = (from, to, rest) => `ISA*00*          *00*          *ZZ*${from.padEnd(15)}*ZZ*${to.padEnd(15)}*${rest}*>~`;
const set = (body, control = '0001') =>
  `${[`ST*850*${control}`, ...body, `SE*${body.length + 2}*${control}`].join('~')}~`;
const group = (sets, control = 5) =>
  `GS*PO*BUY*SELL*20270131*0915*${control}*X*004010~${sets.join('')}GE*${sets.length}*${control}~`;
const interchange = (groups, version = 'U*00401') =>
  `${isa('BUYER', 'SELLER', `270131*0915*${version}*000000077*0*P`)}${groups.join('')}IEA*${groups.length}*000000077~`;
const holding = (body, version) => interchange([group([set(body)])], version);
const order = holding(['BEG*00*SA*PO-1', 'N1*ST*SUNRISE FOODS', 'PO1*1*2*EA>X']);

describe('reading', () => {
  test('in version 4010 the U of ISA11 is no separator', async () => {
    const [record] = await read(x12, order);
    expect(record).toMatchObject({
      type: '850',
      control: '0001',
      interchange: { sender: 'BUYER' },
      group: { type: 'PO' },
    });
    expect(getBody(record).slice(1)).toEqual([
      { tag: 'N1', elements: [['ST'], ['SUNRISE FOODS']] },
      { tag: 'PO1', elements: [['1'], ['2'], ['EA', 'X']] },
    ]);
  });

  test('in later versions ISA11 separates repetitions', async () => {
    const [record] = await read(x12, holding(['EB*1^33'], '^*00501'));
    expect(getBody(record)).toEqual([{ tag: 'EB', elements: [['1']], repeats: { 0: [['33']] } }]);
  });

  test.each(['~\r\n', '\n', '\r\n', '\r', '\n    ', '…\n', '\x1c'])('segments may end in %j', async (ending) => {
    const input = order
      .repeat(3)
      .replaceAll('~', ending)
      .replace(/[\r\n ]+$/, '');
    expect(await read(x12, input, {}, { sizes: [1] })).toEqual(await read(x12, order.repeat(3)));
  });

  test('lines may be wrapped at any width, also inside ISA', async () => {
    const expected = await read(x12, order);
    for (let width = 1; width <= 110; width++) {
      expect(await read(x12, order.replace(new RegExp(`.{${width}}`, 'g'), '$&\r\n'))).toEqual(expected);
    }
  });

  test('a binary segment holds any bytes, and is written back', async () => {
    const data = '~*\r\n\xff'.repeat(200);
    const records = await read(x12, Buffer.from(holding([`BIN*1000*${data}`]), 'latin1'), {}, { sizes: [7] });
    expect(getBody(records[0])).toEqual([{ tag: 'BIN', elements: [['1000'], [data]] }]);
    expect(getBody((await read(x12, await writeBytes(x12, records)))[0])).toEqual(getBody(records[0]));
    await expect(read(x12, holding(['BIN*2*abc']))).rejects.toThrow('does not end after the 2 bytes');
  });

  test('a layout follows nested levels and implied decimals', async () => {
    const items = { 'items[]': ['HL*{id}**I', 'AMT*1*{amount:n2}'] };
    const messages = { 850: [{ 'orders[]': ['HL*{id}**O', items] }] };
    const [record] = await read(x12, holding(['HL*1**O', 'HL*2*1*I', 'AMT*1*-1999', 'HL*3**O']), { messages });
    expect(record.orders).toEqual([
      { id: '1', items: [{ id: '2', amount: -19.99 }] },
      { id: '3', items: [] },
    ]);
  });

  test('wrong counts, test data and missing groups are refused', async () => {
    await expect(read(x12, order.replace('GE*1', 'GE*2'))).rejects.toThrow('count of transaction sets is "2"');
    await expect(read(x12, order.replace('*P*', '*T*'))).rejects.toThrow('marked as a test');
    await expect(read(x12, interchange([set([])]))).rejects.toThrow('no GS comes before it');
  });

  test.each(['~', '\n'])('an input with the terminator %j that is cut off anywhere is refused', async (terminator) => {
    const input = order.replaceAll('~', terminator).trimEnd();
    for (let length = 0; length < input.length; length++) {
      await expect(read(x12, input.slice(0, length))).rejects.toThrow(DataError);
    }
  });

  test('corrupted input throws only DataError', () =>
    fuzz(x12, order.repeat(3), {}, [...'*>~^\né0'.split(''), '~BIN*3*', '~TA1~', '']));
});

describe('writing', () => {
  const parties = { sender: 'SELLER', recipient: 'BUYER' };

  test('each kind of transaction set gets its group', async () => {
    const messages = { 810: ['TDS*{total:n2}'], 855: ['BAK*00'] };
    expect(await write(x12, [{ type: 810, total: 12.5 }, { type: '855' }], { ...parties, messages })).toBe(
      isa('SELLER', 'BUYER', '270201*0830*U*00401*000000001*0*P') +
        'GS*IN*SELLER*BUYER*20270201*0830*1*X*004010~ST*810*0001~TDS*1250~SE*3*0001~GE*1*1~' +
        'GS*PR*SELLER*BUYER*20270201*0830*1*X*004010~ST*855*0001~BAK*00~SE*3*0001~GE*1*1~IEA*2*000000001~',
    );
    await expect(write(x12, [{ type: 810, total: 0.125 }], { ...parties, messages })).rejects.toThrow('round it');
  });

  test('a value with a delimiter, or too long for ISA, is refused', async () => {
    const record = { type: '850', segments: [{ tag: 'N1', elements: ['A*B'] }] };
    await expect(write(x12, [record], parties)).rejects.toThrow('"A*B" in N1 holds the delimiter "*"');
    expect(await write(x12, [record], { ...parties, delimiters: { element: '|' } })).toContain('N1|A*B~');
    await expect(write(x12, [record], { ...parties, sender: 'X'.repeat(16) })).rejects.toThrow('does not fit ISA');
  });

  test('what is written is read back', () => {
    const value = fc.string({ unit: fc.constantFrom(..."aU1 :+?'^é".split('')), minLength: 1, maxLength: 6 });
    const elements = fc.array(fc.array(value, { minLength: 1, maxLength: 3 }), { maxLength: 4 });
    const body = fc.array(fc.record({ tag: fc.constantFrom('N1', 'BEG'), elements }));
    const property = fc.asyncProperty(body, chunkSizes, async (segments, sizes) => {
      const bytes = await writeBytes(x12, [{ type: '850', segments }], { ...parties, lineEnding: 'crlf' });
      expect((await read(x12, bytes, {}, { sizes })).map(getBody)).toEqual([segments]);
    });
    return fc.assert(property, createSeededParameters(100));
  });
});

describe('acknowledgements', () => {
  const getStatusSegments = async (...input) =>
    (await acknowledge(x12, ...input)).map((text) => /AK1.*(?=~SE)/.exec(text)[0]);

  test('a 997 goes back for each group, but not for a 997', async () => {
    const answers = await acknowledge(x12, interchange([group([set([])]), group([set([])], 6)]));
    expect(answers).toHaveLength(2);
    expect(answers[1]).toBe(
      `${isa('SELLER', 'BUYER', '270201*0830*U*00401*000000002*0*P')}GS*FA*SELL*BUY*20270201*0830*2*X*004010~` +
        'ST*997*0001~AK1*PO*6~AK2*850*0001~AK5*A~AK9*A*1*1*1~SE*6*0001~GE*1*2~IEA*1*000000002~',
    );
    expect(await acknowledge(x12, answers[1])).toEqual([]);
  });

  test('they accept only the messages that the job accepted', async () => {
    const input = interchange([group([set([]), set(['XYZ'], '0002')])]);
    const options = { messages: { 850: ['BEG'] } };
    const second = 'AK2*850*0002~AK3*XYZ*2**2~AK5*R*5';
    expect(await getStatusSegments(input, options, { rejects: true })).toEqual([
      `AK1*PO*5~AK2*850*0001~AK5*A~${second}~AK9*P*2*2*1`,
    ]);
    expect(await getStatusSegments(input, options)).toEqual([`AK1*PO*5~AK2*850*0001~AK5*R~${second}~AK9*R*2*2*0`]);
    expect(await getStatusSegments(order.replace('GE*1', 'GE*3'))).toEqual([
      'AK1*PO*5~AK2*850*0001~AK5*R~AK9*R*3*1*0*5',
    ]);
    expect(await getStatusSegments(order.slice(0, -40))).toEqual(['AK1*PO*5~AK2*850*0001~AK5*R*2~AK9*R*1*1*0*3']);
  });

  test('a refused test gets a rejection that is a test too', async () => {
    expect(await acknowledge(x12, order.replace('*P*', '*T*'))).toEqual([expect.stringMatching(/\*T\*>~.*AK9\*R/)]);
  });

  test('a 999 names the versions', async () => {
    const [answer] = await acknowledge(x12, order, { acknowledgement: 999 });
    expect(answer).toMatch(
      /\*\^\*00501\*.*ST\*999\*0001\*005010X231A1~AK1\*PO\*5\*004010~AK2\*850\*0001~IK5\*A~AK9\*A/,
    );
  });

  describe('with ISA14=1', () => {
    const requestTa1 = (text) => text.replace('*0*P*', '*1*P*');

    test('a TA1 precedes the 997, under a control number of its own, and is never answered', async () => {
      const [ta1, functional, ...others] = await acknowledge(x12, requestTa1(order));
      expect(ta1).toContain('*0*P*>~TA1*000000077*270131*0915*A*000~IEA*0*000000001~');
      expect(functional).toMatch(/AK9\*A.*IEA\*1\*000000002~/);
      expect(others).toEqual([]);
      expect(await acknowledge(x12, requestTa1(ta1))).toEqual([]);
      expect(await acknowledge(x12, requestTa1(functional))).toEqual([expect.stringMatching(/~TA1.*\*A\*000~/)]);
    });

    test.each([
      ['IEA*1*000000077', 'IEA*1*000000078', 'R*001'],
      ['IEA*1', 'IEA*2', 'R*021'],
      ['IEA*1*000000077~', '', 'R*023'],
      ['GE*1', 'GE*3', 'A*000'],
    ])('the TA1 reports on the interchange envelope alone: %s as %j', async (valid, invalid, status) => {
      expect(await acknowledge(x12, requestTa1(order).replace(valid, invalid))).toEqual([
        expect.stringContaining(`~TA1*000000077*270131*0915*${status}~`),
        expect.stringContaining('AK9*R'),
      ]);
    });
  });

  test('an interchange that breaks before any group gets a TA1', async () => {
    const [answer] = await acknowledge(x12, order.slice(0, 110));
    expect(answer).toContain('>~TA1*000000077*270131*0915*R*023~IEA*0*000000001~');
    expect(await read(x12, answer)).toMatchObject([{ type: 'TA1', control: '000000077' }]);
  });
});
