import { Decimal, NumberReader } from '@yardmaster/formats';
import { describe, expect, test } from 'vitest';
import { convert, createLibrary } from '../steps.test-support.ts';

describe('with a decimal comma in the input', () => {
  const library = createLibrary({ tables: { rates: 'currency,rate\nUSD,1.085\n' } });
  const run = (...steps) =>
    convert(steps, [{ qty: '1.250', currency: 'USD', parts: ['2.000'] }], {
      library,
      scope: { shape: { numbers: new NumberReader(',') } },
    });
  const RATE = "lookup('rates', record.currency)";

  test.each([
    [{ set: { rate: RATE } }, { map: 'number(record.rate)' }],
    [{ set: { rate: { $const: '1.085' } } }, { set: { copy: 'record.rate' } }, { map: 'number(record.copy)' }],
    [{ map: { money: { rate: RATE } } }, { map: 'decimal(2).times(record.money.rate)' }],
    [{ set: { rates: [RATE] } }, { map: 'record.rates.map(number)' }],
    [{ set: { rates: [RATE] } }, { map: 'sum(record.rates, rate => number(rate))' }],
    [{ map: { all: { $each: RATE, $value: 'number(item)' } } }],
    [{ map: RATE }, { map: 'number(record)' }],
    [{ vars: { rate: RATE } }, { map: 'number(vars.rate)' }],
    [{ script: "return { rate: '1.085' }" }, { map: 'number(record.rate)' }],
    [{ script: `return number(${RATE})` }],
  ])('a derived rate of 1.085 is never parsed as 1085: %j %j', async (...steps) => {
    await expect(run(...steps)).rejects.toThrow('could be 1.085 or 1085');
  });

  test('input fields keep their decimal mark across steps, and other fields accept an explicit mark', async () => {
    const steps = [
      { set: { rate: RATE } },
      { map: { count: 'record.qty', rate: 'record.rate', parts: 'record.parts' } },
      { map: ['record.parts.map(number)', 'number(record.count)', "number(record.rate, '.')"] },
    ];
    expect(await run(...steps)).toEqual([[[2000], 1250, 1.085]]);
  });
});

describe('an XML element that occurs once', () => {
  const run = (source, shape = { elements: {} }) =>
    convert([{ map: source }], [{ Tag: 'urgent', '@id': 'A1' }], { scope: { shape } });

  test.each(['record.Tag.length', 'record.Tag[0]', "record.Tag.includes('urge')", 'record.Tag?.at(-1)'])(
    '%s is rejected as ambiguous between list and text',
    (source) => expect(run(source)).rejects.toThrow('write list(record.Tag) or text(record.Tag)'),
  );

  test('is no list to map over', () => expect(run('record.Tag.map(tag => tag)')).rejects.toThrow('not a list'));

  test('is accepted with list() or text(), and other formats need neither', async () => {
    expect(await run("[list(record.Tag).length, text(record.Tag).length, record['@id'].length]")).toEqual([[1, 6, 2]]);
    expect(await run('record.Tag.length', {})).toEqual([6]);
  });
});

describe('equality in a script', () => {
  const createLargeDecimal = () => new Decimal('12345678901234567891');
  const run = async (source) =>
    (await convert([{ script: `return [${source}]` }], [{ a: createLargeDecimal(), b: createLargeDecimal() }]))[0];

  test('compares long numbers by value', async () => {
    const source =
      'record.a === record.b, record.a !== record.b, record.a === 12345678901234567891n, record.a == null, decimal(2) === 2';
    expect(await run(source)).toEqual([true, false, true, false, true]);
  });

  test('rejects a literal that JavaScript has rounded', () =>
    expect(run('record.a === 12345678901234567891')).rejects.toThrow('more digits than the JavaScript number'));

  test('has native semantics for other values', async () => {
    const source =
      "(1, 2) === 2 === true, 1 /* === */ == '1', '1'!==1, `${1 === 1}===`, (() => {return(1)===1})(), 1 !== 2 === !0";
    expect(await run(source)).toEqual([true, true, true, 'true===', true, true]);
  });
});
