import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { DataError } from '../data-error.ts';
import { acknowledge, getBody, createCounters, createInterchange, createMessage } from '../edi/edi.test-support.ts';
import {
  chunkSizes,
  fuzz,
  read,
  readAll,
  createSeededParameters,
  write,
  writeBytes,
} from '../text-formats.test-support.ts';
import { edifact } from './edifact.ts';

beforeAll(() => void vi.setSystemTime('2027-02-01T08:30:00Z'));
afterAll(() => void vi.useRealTimers());

const order = createInterchange([createMessage(['BGM+220+PO-1', "FTX+AAI+++O?'NEIL?+CO", 'QTY+21:12.5'])], {
  una: "UNA:+.? '",
});
const latin1 = (text) => Buffer.from(text, 'latin1');
const firstValue = async (input, options = {}) => getBody((await read(edifact, input, options))[0])[0].elements[0][0];

describe('reading', () => {
  test('a record is a message with its header, trailer and interchange', async () => {
    expect(await read(edifact, createInterchange([createMessage(['DTM+137::102'])]))).toEqual([
      {
        type: 'ORDERS',
        control: '1',
        interchange: expect.objectContaining({ sender: 'BUYER', recipient: 'SELLER', control: '77', test: false }),
        segments: [
          { tag: 'UNH', elements: [['1'], ['ORDERS', 'D', '96A', 'UN']] },
          { tag: 'DTM', elements: [['137', '', '102']] },
          { tag: 'UNT', elements: [['3'], ['1']] },
        ],
      },
    ]);
  });

  test('a released release character does not release the terminator', async () => {
    const [record] = await read(
      edifact,
      createInterchange([createMessage(['FTX+AAI+++OK??', "FTX+AAI+++O?'NEIL?+CO"])]),
    );
    expect(getBody(record).map(({ elements }) => elements[3])).toEqual([['OK?'], ["O'NEIL+CO"]]);
  });

  test('lines wrapped at any width, and any chunks, give the same records', async () => {
    const input = order.repeat(5);
    const expected = await read(edifact, input);
    for (let width = 1; width <= 80; width++) {
      const wrapped = input.replace(new RegExp(`.{${width}}`, 'g'), width % 2 ? '$&\r\n' : '$&\n');
      expect(await read(edifact, wrapped, {}, { sizes: [width, 1] })).toEqual(expected);
    }
  });

  test('line breaks inside values can be kept', async () => {
    expect(await firstValue(createInterchange([createMessage(['FTX+a\nb'])]), { lineBreaks: 'keep' })).toBe('a\nb');
  });

  test('each interchange has its own delimiters', async () => {
    const other = 'UNA=*,! ~UNB*UNOA=3*A*B*270131=0915*1~UNH*1*DESADV~FTX*a+b!~=c~UNT*3*1~UNZ*1*1~';
    const records = await read(edifact, `${other}\n${createInterchange([createMessage(['FTX+a*b'])])}`);
    expect(records.map((record) => getBody(record)[0].elements)).toEqual([[['a+b~', 'c']], [['a*b']]]);
  });

  test('elements repeat from syntax version 4 on', async () => {
    const [record] = await read(edifact, createInterchange([createMessage(['COM+1:TE*2:FX'])], { syntax: 'UNOC:4' }));
    expect(getBody(record)).toEqual([{ tag: 'COM', elements: [['1', 'TE']], repeats: { 0: [['2', 'FX']] } }]);
  });

  test('text follows the declared character set, and a false declaration is an error', async () => {
    const named = (syntax, name) => createInterchange([createMessage([`NAD+${name}`])], { syntax });
    expect(await firstValue(latin1(named('UNOC:3', 'München')))).toBe('München');
    expect(await firstValue(latin1(named('UNOD:3', '\xa3\xf3d\xbc')))).toBe('Łódź');
    expect(await firstValue(named('UNOA:3', '天津'))).toBe('天津');
    expect(await firstValue(Buffer.from(`\ufeff${named('UNOC:3', 'München')}`, 'utf16le'))).toBe('München');
    await expect(firstValue(named('UNOC:3', 'München'))).rejects.toThrow(/segment 3 \(NAD\).*UTF-8.*read.encoding/);
    await expect(firstValue(latin1(named('UNOA:3', 'München')))).rejects.toThrow('read.encoding');
    expect(await firstValue(named('UNOC:3', 'München'), { encoding: 'utf-8' })).toBe('München');
  });

  test.each([
    ['UNT+5+1', 'UNT+6+1', 'segment 6 (UNT): the count of segments is "6", but the message has 5'],
    ['UNT+5+1', 'UNT+5+2', 'the control number is "2", but UNH has "1"'],
    ['UNZ+1+77', 'UNZ+2+77', 'the count of messages is "2", but the interchange has 1'],
    ['UNZ+1+77', 'UNZ+1+78', 'the control number is "78", but UNB has "77"'],
  ])('%s changed to %s is refused unless strict is off', async (right, wrong, reason) => {
    await expect(read(edifact, order.replace(right, wrong))).rejects.toThrow(reason);
    expect(await read(edifact, order.replace(right, wrong), { strict: false })).toHaveLength(1);
  });

  test('an input cut off anywhere is refused, even without strict', async () => {
    for (let length = 0; length < order.length; length++) {
      await expect(read(edifact, order.slice(0, length), { strict: false })).rejects.toThrow(DataError);
    }
  });

  test('a segment outside any message is refused', async () => {
    await expect(read(edifact, order.replace('UNZ', "FTX+lost'UNZ"))).rejects.toThrow(
      'segment 7 (FTX): it stands outside',
    );
  });

  test('a test interchange is accepted only if read.test allows it', async () => {
    const marked = createInterchange([createMessage([])], { tail: '++++++1' });
    await expect(read(edifact, marked)).rejects.toThrow('marked as a test; to take it, set read.test');
    expect(await read(edifact, marked, { test: 'accept' })).toMatchObject([{ interchange: { test: true } }]);
    await expect(read(edifact, order, { test: 'only' })).rejects.toThrow('not marked as a test');
  });

  test('number() follows the decimal mark of the interchange, and knows no thousands', async () => {
    const { shape } = await readAll(edifact, order.replace('+.?', '+,?'));
    expect(shape.numbers.number('1,234')).toBe(1.234);
    expect(() => shape.numbers.number('1.234')).toThrow('decimal mark ","');
  });

  test('oversized segments and messages are refused', async () => {
    const start = order.slice(0, order.indexOf('BGM'));
    const context = { sizes: [65_536] };
    await expect(read(edifact, start + 'x'.repeat(2e6), {}, context)).rejects.toThrow('within 1048576 characters');
    const crowded = `FTX+${':'.repeat(5e5)}'`.repeat(5);
    await expect(read(edifact, start + crowded, {}, context)).rejects.toThrow('2000000 values');
  });

  test('corrupted input throws only DataError', () =>
    fuzz(edifact, order.repeat(4), {}, [..."+:?'*\nUé0".split(''), 'UNH', "UNZ'", '']));
});

describe('writing', () => {
  const parties = { sender: 'SELLER', recipient: 'BUYER', recipientQualifier: '14', version: 'D:96A:UN' };
  const invoice = (...segments) => ({ type: 'INVOIC', segments });

  test('envelopes, counts, escapes and the decimal mark are made', async () => {
    const record = invoice(
      { tag: 'FTX', elements: ['AAI', null, "O'NEIL+CO?", ''] },
      { tag: 'MOA', elements: [['9', 1.5]] },
    );
    expect(await write(edifact, [record, invoice()], { ...parties, decimal: ',' })).toBe(
      "UNA:+,? 'UNB+UNOC:3+SELLER+BUYER:14+270201:0830+1'UNH+1+INVOIC:D:96A:UN'FTX+AAI++O?'NEIL?+CO??'MOA+9:1,5'" +
        "UNT+4+1'UNH+2+INVOIC:D:96A:UN'UNT+2+2'UNZ+2+1'",
    );
  });

  test('each partner has its own interchanges and counter', async () => {
    const records = ['A', 'B', 'B', 'A'].map((recipient) => ({ ...invoice(), interchange: { recipient } }));
    const options = { sender: 'S', version: 'D:96A:UN', groups: true, multipleRecipients: true };
    const back = await read(edifact, await write(edifact, records, options, { counters: createCounters() }));
    const numbers = back.map(
      ({ interchange, group }) => `${interchange.recipient}${interchange.control}${group.control}`,
    );
    expect(numbers).toEqual(['A11', 'B11', 'B11', 'A22']);
  });

  test.each([
    [{ tag: 'NAD', elements: ['Łódź'] }, {}, /"Ł".*write.syntax/],
    [{ tag: 'NAD', elements: ['lower'] }, { syntax: 'UNOA' }, 'not part of UNOA'],
    [{ tag: 'FTX', elements: ['a\nb'] }, {}, 'line break'],
    [{ tag: 'UNZ', elements: [] }, {}, 'belongs to an envelope'],
    [{ tag: "FTX'", elements: [] }, {}, 'output record 1: segments[0]'],
  ])('%j is refused', async (segment, options, reason) => {
    await expect(write(edifact, [invoice(segment)], { ...parties, ...options })).rejects.toThrow(reason);
  });

  test('a message keeps its control number if that is unused', async () => {
    const records = ['2', '2', '1', 'A', '', '9'].map((control) =>
      invoice({ tag: 'UNH', elements: [control, 'INVOIC'] }),
    );
    const back = await read(edifact, await write(edifact, records, parties));
    expect(back.map(({ control }) => control)).toEqual(['2', '1', '3', 'A', '4', '9']);
  });

  test('segments that were read keep their decimal mark', async () => {
    const records = await read(edifact, order.replace('+.?', '+,?'));
    expect(await write(edifact, records)).toMatch(/^UNA:\+,/);
    await expect(write(edifact, records, { decimal: '.' })).rejects.toThrow('have the decimal mark ","');
  });

  test('what is written is read back', () => {
    const value = fc.string({ unit: fc.constantFrom(..."a1 +:?'*é天".split('')), minLength: 1, maxLength: 6 });
    const elements = fc.array(fc.array(value, { minLength: 1, maxLength: 3 }), { maxLength: 4 });
    const bodies = fc.array(fc.array(elements.map((list) => ({ tag: 'FTX', elements: list }))), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.asyncProperty(
      bodies,
      fc.constantFrom(3, 4),
      chunkSizes,
      async (lists, syntaxVersion, sizes) => {
        const records = lists.map((segments) => invoice(...segments));
        const bytes = await writeBytes(edifact, records, { ...parties, syntax: 'UNOW', syntaxVersion });
        expect((await read(edifact, bytes, {}, { sizes })).map(getBody)).toEqual(lists);
      },
    );
    return fc.assert(property, createSeededParameters(100));
  });
});

describe('CONTRL', () => {
  const getStatusSegments = async (...input) =>
    (await acknowledge(edifact, ...input)).map((text) => /UCI.*(?='UNT)/.exec(text)[0]);

  test('goes back to the sender, once for each interchange', async () => {
    const answer = (control) =>
      `UNA:+.? 'UNB+UNOC:3+SELLER:14+BUYER:14+270201:0830+${control}'UNH+1+CONTRL:D:3:UN'` +
      `UCI+77+BUYER:14+SELLER:14+7'UNT+3+1'UNZ+1+${control}'`;
    expect(await acknowledge(edifact, order + order)).toEqual([answer(1), answer(2)]);
    expect(await acknowledge(edifact, answer(1))).toEqual([]);
  });

  test('rejects every interchange of an input that cannot be read', async () => {
    const rejected = 'UCI+77+BUYER:14+SELLER:14+4';
    expect(await getStatusSegments(order.replace('UNZ+1', 'UNZ+9') + order)).toEqual([`${rejected}+29`, rejected]);
    expect(await getStatusSegments(order.slice(0, -20))).toEqual([`${rejected}+13'UCM+1+ORDERS:D:96A:UN+4+13`]);
    expect(await getStatusSegments(createInterchange([createMessage([])], { tail: '++++++1' }))).toEqual([
      `${rejected}+25`,
    ]);
  });

  test('names the messages that went to the rejects, and the segment', async () => {
    const input = createInterchange([createMessage(['BGM']), createMessage(['BGM', 'XYZ'], '2')]);
    expect(await getStatusSegments(input, { messages: { ORDERS: ['BGM'] } }, { rejects: true })).toEqual([
      "UCI+77+BUYER:14+SELLER:14+7'UCM+2+ORDERS:D:96A:UN+4'UCS+3+15",
    ]);
  });
});
