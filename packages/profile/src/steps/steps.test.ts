import { parseExactNumber, NumberReader, stringifyJson } from '@yardmaster/formats';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { ProfileError, resolveStepScalar, createStepSchema } from '../index.ts';
import { compile, convert, createLibrary, getStepErrors } from '../steps.test-support.ts';

const largeInteger = parseExactNumber('9007199254740993');

describe('map', () => {
  test('builds a tree, after a filter, without awaiting', () => {
    const steps = compile([
      { filter: "record.status !== 'cancelled'" },
      {
        map: {
          total: 'record.price * record.qty',
          from: { file: 'input.name', code: { $const: '0100' } },
          $$ref: ['1'],
        },
      },
    ]);
    const records = [{ status: 'cancelled' }, { status: 'new', price: 19.99, qty: 3 }];
    expect(steps.start({ input: { name: 'a.csv' } }).push({ records }, true)).toEqual([
      { total: 59.97, from: { file: 'a.csv', code: '0100' }, $ref: [1] },
    ]);
    expect(steps).toMatchObject({ isAsync: false, splits: false, keepsFields: false });
  });

  const order = {
    id: 'record.id',
    lines: {
      $each: 'record.Line',
      $as: 'line',
      $if: 'line.qty > 0',
      no: 'index + 1',
      order: 'record.id',
      qty: 'line.qty',
    },
    note: { $if: 'record.note', $value: 'record.note.trim()' },
  };

  test('handles no, one and many lines alike', async () => {
    const records = [{ id: 1 }, { id: 2, Line: { qty: 5 }, note: ' x ' }, { id: 3, Line: [{ qty: 0 }, { qty: 2 }] }];
    expect(await convert([{ map: order }], records)).toStrictEqual([
      { id: 1, lines: [] },
      { id: 2, lines: [{ no: 1, order: 2, qty: 5 }], note: 'x' },
      { id: 3, lines: [{ no: 2, order: 3, qty: 2 }] },
    ]);
  });

  test('splices items into the list around them', async () => {
    const map = [
      "'UNH'",
      { $each: 'record', $values: ["'LIN' + item", { $if: 'item > 1', $value: "'QTY'" }] },
      "'UNT'",
    ];
    expect(await convert([{ map }], [[1, 2]])).toEqual([['UNH', 'LIN1', 'LIN2', 'QTY', 'UNT']]);
  });

  test('names the line, the step, the field and the cause', async () => {
    const map = { a: '1', order: { lines: { $each: 'record.lines', price: { net: 'item.price * 5' } } } };
    await expect(
      convert([{ filter: 'true' }, { map }], [{}, {}, { lines: [{ price: 1 }, { price: '' }] }]),
    ).rejects.toThrow(/^line 3: step 2 \(map\), field "order.lines\[1\].price.net": item.price is blank, not a number/);
  });

  test('parses input numbers with the input decimal mark, and literals with a point', async () => {
    const steps = [{ map: "[number(record), decimal('1.250').times('1.000')]" }];
    const convertWithMark = (numbers) => convert(steps, ['1.234'], { scope: { shape: { numbers } } });
    expect(await convertWithMark(new NumberReader(','))).toEqual([[1234, 1.25]]);
    await expect(convertWithMark(new NumberReader())).rejects.toThrow('read.decimal');
  });

  test('does not apply the input decimal mark to derived text', async () => {
    const library = createLibrary({ tables: { rates: 'code,rate\nUSD,1.085\nCHF,0.94' } });
    const convertWithMark = (map, record, mark) =>
      convert([{ map }], [record], { library, scope: { shape: { numbers: new NumberReader(mark) } } });
    expect(await convertWithMark("[number(lookup('rates', record)), Number(1.2344.toFixed(3))]", 'CHF', ',')).toEqual([
      [0.94, 1.234],
    ]);
    expect(await convertWithMark("number(lookup('rates', record))", 'USD', '.')).toEqual([1.085]);
    await expect(convertWithMark("decimal(2).times(lookup('rates', record))", 'USD', ',')).rejects.toThrow(
      'could be 1.085 or 1085',
    );
  });
});

test('set keeps the other fields at every level, and does not mutate its input', async () => {
  const record = { qty: 1, customer: { name: 'Acme' } };
  const set = { qty: 'record.qty + 1', was: 'record.qty', customer: { tier: "'A'" }, ship: { to: "'x'" } };
  expect(await convert([{ set }], [record])).toEqual([
    { qty: 2, was: 1, customer: { name: 'Acme', tier: 'A' }, ship: { to: 'x' } },
  ]);
  expect(record).toEqual({ qty: 1, customer: { name: 'Acme' } });
  await expect(convert([{ set }], ['text'])).rejects.toThrow('not an object');
});

test('split returns zero or more records, and can copy header fields into each', async () => {
  const records = [{ id: 1 }, { id: 2, Line: 'a' }, { id: 3, Line: ['b', 'c'] }];
  expect(await convert([{ split: 'record.Line' }], records)).toEqual(['a', 'b', 'c']);
  expect(await convert([{ split: { $each: 'record.Line', $value: '`${record.id}${item}`' } }], records)).toEqual([
    '2a',
    '3b',
    '3c',
  ]);
});

describe('script', () => {
  test('awaits, logs, drops, and keeps the order', async () => {
    const lines = [];
    const script =
      "await null; console.log('saw', record.n); if (record.n === 2) return null; record.job = job.id; return record";
    const output = await convert(
      [{ script }, { filter: 'record.n < 4' }],
      [1, 2, 3, 4].map((n) => ({ n })),
      { scope: { log: (line) => lines.push(line) } },
    );
    expect(output).toEqual([
      { n: 1, job: '7' },
      { n: 3, job: '7' },
    ]);
    expect(lines).toEqual(['saw 1', 'saw 2', 'saw 3', 'saw 4']);
  });

  test('cannot change a constant or a code table for later records', async () => {
    const library = createLibrary({ tables: { t: 'k,a,b\n1,x,y' } });
    const script = "record.list.push(1); const row = lookup('t', 1); row.a += '!'; return [record.list, row.a]";
    expect(await convert([{ map: { list: { $const: [] } } }, { script }], [1, 2], { library })).toEqual([
      [[1], 'x!'],
      [[1], 'x!'],
    ]);
  });

  test('keeps long numbers exact', async () => {
    const script =
      "return [record.plus(2), `${record}`, decimal('1.1').times(3), 2n ** 64n, new Date(0), ['1', '2'].map(number)]";
    expect(stringifyJson(await convert([{ script }], [largeInteger]))).toBe(
      '[[9007199254740995,"9007199254740993",3.3,18446744073709551616,"1970-01-01T00:00:00.000Z",[1,2]]]',
    );
  });

  test.each([
    ['return record + 1', 'is a decimal'],
    ['return record.plus(1) * 2', 'is a decimal'],
    ['record', 'returned nothing'],
    ['return { a: [{ b: 0 / 0 }] }', 'field "a[0].b": the value is NaN'],
    ['return { a: new Map() }', 'Map'],
    ['const a = []; a.push(a); return a', 'contains itself'],
    ['\nthrow new Error("no price")', 'line 1: step 1 (script): no price (script, line 2)'],
    ['total = 1; return 1', 'total is not defined'],
  ])('%j fails', async (script, message) => {
    await expect(convert([{ script }], [largeInteger])).rejects.toThrow(message);
  });
});

describe('sort', () => {
  const sortValues = (sort, values) => convert([{ sort }], values);

  test('orders numbers as numbers, with blanks last in both directions', async () => {
    expect(await sortValues('record', [10, null, largeInteger, 9])).toEqual([9, 10, largeInteger, null]);
    expect(await sortValues({ by: 'record', order: 'desc' }, ['a', '', 'b'])).toEqual(['b', 'a', '']);
  });

  test('takes several keys, and keeps the order of ties', async () => {
    const records = [
      [2, 'a', 1],
      [1, 'a', 2],
      [1, 'b', 3],
      [1, 'a', 4],
    ];
    expect((await sortValues(['record[0]', { by: 'record[1]', order: 'desc' }], records)).map((row) => row[2])).toEqual(
      [3, 2, 4, 1],
    );
  });

  test('supports a locale, and orders times as instants', async () => {
    expect(await sortValues({ by: 'record', locale: 'de' }, ['Z', 'Ä', 'b'])).toEqual(['Ä', 'b', 'Z']);
    const times = ['2027-01-31T10:00:00+02:00', '2027-01-31T09:00:00Z'];
    expect(await sortValues('record', times.toReversed())).toEqual(times);
  });

  test('rejects numeric strings and mixed types', async () => {
    await expect(sortValues('record', ['10', '9'])).rejects.toThrow(/^line 2: step 1 \(sort\).*number\(\).*as: text/);
    await expect(sortValues('record', [1, 'a'])).rejects.toThrow('in an earlier record it is the number 1');
    expect(await sortValues({ by: 'record', as: 'text' }, ['9', '10'])).toEqual(['10', '9']);
  });
});

describe('group and distinct', () => {
  const rows = [
    { id: 'b', net: 0.1 },
    { id: 'a', net: largeInteger },
    { id: 'b', net: 0.2 },
  ];

  test('group turns lines into documents', async () => {
    const map = { id: 'record.key', total: 'sum(record.records, line => line.net)' };
    expect(await convert([{ group: 'record.id' }, { map }], rows)).toEqual([
      { id: 'b', total: 0.3 },
      { id: 'a', total: largeInteger },
    ]);
  });

  test('group keeps totals only, or adjacent records only', async () => {
    const [first] = await convert([{ group: { by: { id: 'record.id' }, sum: { net: 'record.net' } } }], rows);
    expect(first).toEqual({ key: { id: 'b' }, count: 2, first: rows[0], net: 0.3 });
    expect(
      await convert([{ group: { by: 'record', adjacent: true } }, { map: 'record.records' }], [1, 1, 2, 1]),
    ).toEqual([[1, 1], [2], [1]]);
  });

  test('distinct keeps the first for each key', async () => {
    expect(await convert([{ distinct: 'record.id' }], rows)).toEqual(rows.slice(0, 2));
    expect(await convert([{ distinct: 'record' }], [1, '1', 1, null, 'null'])).toEqual([1, '1', null, 'null']);
  });

  test('they compose with each other and with scripts, also on empty input', async () => {
    const steps = [
      { script: 'return record % 3' },
      { distinct: 'record' },
      { script: 'return record + 1' },
      { sort: 'record' },
    ];
    expect(await convert(steps, [5, 4, 3, 2, 1])).toEqual([1, 2, 3]);
    expect(await convert(steps, [])).toEqual([]);
  });
});

describe('validate', () => {
  const schema = {
    type: 'object',
    required: ['id'],
    properties: { id: { type: 'integer' }, day: { format: 'date' }, prices: { items: { multipleOf: 0.01 } } },
    additionalProperties: false,
  };

  test('passes a valid record unchanged', async () => {
    const record = { id: largeInteger, day: '2027-01-31', prices: [19.99] };
    expect(await convert([{ validate: { schema, rules: ['record.id > 0'] } }], [record])).toEqual([record]);
  });

  test.each([
    [{ schema }, {}, "the record must have required property 'id'"],
    [
      { schema },
      { id: 1, prices: [1, 0.001] },
      'field "prices[1]": it is the number 0.001, but must be a multiple of 0.01',
    ],
    [{ schema }, { id: 1, day: '2027-02-30' }, 'must match format "date"'],
    [{ schema }, { id: 1, extra: 1 }, '"extra"'],
    [
      { schema: { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }] } },
      [1],
      'must be string',
    ],
    ['record.qty > 0', { qty: 0 }, 'record.qty > 0 does not hold; qty is the number 0'],
    [
      [{ test: 'record.qty > 0', message: '${record.qty} is too few' }],
      { qty: 0 },
      'line 1: step 1 (validate): 0 is too few',
    ],
  ])('fails case %#', async (validate, record, message) => {
    await expect(convert([{ validate }], [record])).rejects.toThrow(message);
  });
});

describe('a run', () => {
  const collectRejects = async (steps, records) => {
    const rejects = [];
    const output = await convert(steps, records, { reject: ({ error, raw }) => rejects.push([error.place.text, raw]) });
    return { output, rejects };
  };

  test('rejects the original records, in input order', async () => {
    expect(
      await collectRejects([{ map: 'record.n + 1' }, { validate: 'record > 1' }], [{ n: 0 }, { n: 'x' }, { n: 1 }]),
    ).toEqual({
      output: [2],
      rejects: [
        ['line 1', { n: 0 }],
        ['line 2', { n: 'x' }],
      ],
    });
  });

  test('rejects one item of a split, and preserves its location across a sort', async () => {
    const steps = [{ split: 'record' }, { sort: 'record' }, { map: '6 / record' }];
    expect(await collectRejects(steps, [[3], [2, 0]])).toEqual({ output: [3, 2], rejects: [['line 2, item 2', 0]] });
  });

  test('does not reject records for a ProfileError', async () => {
    await expect(collectRejects([{ map: "lookup('gone', 1)" }], [1])).rejects.toThrow(ProfileError);
  });

  test('traces the output of each step, up to a failure', async () => {
    const traces = [[], []];
    const trace = (step, records) => traces[step].push(...records);
    await expect(convert([{ filter: 'record !== 1' }, { map: '6 / record' }], [1, 2, 3, 0], { trace })).rejects.toThrow(
      'zero',
    );
    expect(traces).toEqual([
      [2, 3, 0],
      [3, 2],
    ]);
  });
});

test.each([
  [[{ filter: 'record.a > 1' }, { map: { x: "record['b c'] ?? 1" } }, { filter: 'record.x' }], ['a'], ['b c'], true],
  [[{ set: { total: 'record.net' } }, { filter: 'record.total > record.least' }], ['net', 'least'], ['total'], false],
  [[{ map: '{ ...record, x: record.a?.b ?? 1 }' }, { map: 'record.c' }], [], ['a', 'c'], false],
  [[{ group: 'record.id' }, { map: 'sum(record.records, line => line.qty)' }], ['id'], ['qty'], false],
  [[{ script: 'const { a } = record; record.b = record.c; return record' }], [], ['a', 'c'], false],
])('the referenced input fields, case %#', (steps, required, optional, exhaustive) => {
  expect(compile(steps).fields).toEqual({ required, optional, exhaustive });
});

describe('the schema', () => {
  test('reports each error at its path', () => {
    expect(
      getStepErrors({
        map: { a: { b: ['2027-10-31'] }, c: 'recrod.id', d: { $cosnt: 1 }, e: { $each: 'record', x: 'line' } },
      }),
    ).toEqual([
      expect.stringMatching(/^map.a.b.0: .*\$const/),
      expect.stringMatching(/^map.c: .*"record"\?$/),
      expect.stringMatching(/^map.d.\$cosnt: .*"\$const"\?$/),
      expect.stringMatching(/^map.e.x: unknown name "line"/),
    ]);
  });

  test.each([
    [{}, 'a step is one of'],
    [{ filter: 'true', map: 'record' }, 'two steps'],
    [{ map: { a: { $const: 1, b: '1' } } }, 'whole value'],
    [{ map: { $if: 'true', a: '1' } }, 'use filter'],
    [{ set: 'record.a' }, 'the fields to set'],
    [{ distinct: 'true' }, 'the same for every record'],
    [{ sort: [{ by: 'qty' }] }, 'sort.0.by: unknown name "qty"'],
    [{ group: { by: 'record.a', sum: { count: '1' } } }, 'group.sum.count'],
    [{ script: 'return 1 }' }, 'line 1'],
    [{ validate: { schema: { requierd: ['a'] } } }, 'validate.schema: the schema is not valid: unknown keyword'],
    [{ validate: {} }, 'needs a schema or rules'],
  ])('rejects %j', (step, message) => {
    expect(getStepErrors(step)).toEqual([expect.stringContaining(message)]);
  });

  test('describes every step to an editor', () => {
    const { properties } = z.toJSONSchema(createStepSchema({}), { io: 'input' });
    expect(Object.values(properties).map(({ description }) => typeof description)).toEqual(Array(10).fill('string'));
  });

  test('uses the YAML source text of expressions', () => {
    expect([
      resolveStepScalar(['map', 'zip'], 100, '0100'),
      resolveStepScalar(['map', 'n', '$const'], 1.5, '1.50'),
    ]).toEqual(['0100', 1.5]);
  });
});
