import { createLocalState } from '@yardmaster/profile';
import { describe, expect, test } from 'vitest';
import { parseProfile } from '../definitions/parse-profile.ts';
import { compileProfile } from './compile-profile.ts';
import { convert, createCsv, createTestLibrary, parseTestSpec, createTestPayloads } from './conversion.test-support.ts';

const toSource = (profile) => JSON.stringify(profile);
const getFirstProblem = (profile) => parseProfile(toSource(profile), { name: 'orders' }).problems?.[0].message;
const FILE = { type: 'file', directory: 'out' };

describe('a profile is rejected', () => {
  test.each([
    [[{ ...FILE, when: "responses.file.status === 'failed'" }], 'no response comes before'],
    [
      [
        { ...FILE, id: 'archive' },
        { ...FILE, name: '${responses.archiv.note}' },
      ],
      'did you mean "archive"',
    ],
    [[FILE, { ...FILE, id: 'file' }], 'the id "file" is taken'],
    [[{ type: 'profile', profile: 'next', delay: '2027-03-01T08:00' }], 'a time with its zone'],
    [[{ type: 'profile', profile: 'next', delay: '2027-02-30' }], 'a date such as'],
    [[{ type: 'profile', profile: 'next', vars: { key: 'secrets.KEY' } }], 'unknown name "secrets"'],
    [[{ ...FILE, steps: [{ map: 'recrd' }] }], 'unknown name "recrd"'],
    [[{ ...FILE, steps: [{ http: { url: 'https://example.com', connection: 'crm' } }] }], 'give either'],
  ])('%j', (responses, message) => expect(getFirstProblem({ responses })).toContain(message));
});

describe('variables', () => {
  test('accumulate over records, keep their precision, and are merged with those of each child', async () => {
    const steps = [
      { vars: { total: '(vars.total ?? 0) + number(record.qty)' } },
      { script: 'vars.seen = true; return record' },
    ];
    const responses = [{ type: 'profile', profile: 'next', each: true, vars: { id: 'record.id' } }];
    const info = { vars: '{"long":12345678901234567891}' };
    const result = await convert(toSource({ read: { format: 'csv' }, steps, responses }), createCsv(3), { info });
    const children = await result.readChildInputs((await result.plan()).children);
    expect(children[1].vars).toBe('{"long":12345678901234567891,"total":3,"seen":true,"id":"A1"}');
  });

  test('have per-record values, also across asynchronous steps', async () => {
    const steps = [
      { set: { before: 'vars.id ?? null' } },
      { vars: { id: 'record.id' } },
      { script: 'vars.seen = vars.id; return record' },
      { script: 'return [record.before, vars.seen]' },
    ];
    const { text } = await convert(
      toSource({ read: { format: 'csv' }, steps, write: { format: 'json' } }),
      createCsv(2),
    );
    expect(JSON.parse(text)).toEqual([
      [null, 'A0'],
      ['A0', 'A1'],
    ]);
  });

  test('are bounded', async () => {
    const { error } = await convert(
      toSource({ steps: [{ vars: { all: 'record' } }] }),
      toSource({ text: 'x'.repeat(20_000) }),
    );
    expect(error.message).toContain('more than 16 KB');
  });
});

describe("a response's own output", () => {
  const own = (response, read = {}) =>
    toSource({ read: { format: 'csv', ...read }, responses: [{ ...FILE, ...response }] });

  test('streams a large input, and leaves the output of the job as it was', async () => {
    const payloads = createTestPayloads();
    const input = createCsv(40_000);
    const result = await convert(
      own({ steps: [{ map: 'record.id' }], write: { format: 'jsonl' } }),
      payloads.keep(Buffer.from(input)),
      { payloads },
    );
    const plan = await result.plan();
    expect(plan).toMatchObject({ fileName: 'orders.jsonl', own: { count: 40_000 } });
    expect(payloads.getBytes(plan.own.output).toString().endsWith('"A39999"\n')).toBe(true);
    expect(result.text).toBe(input);
  });

  test('is skipped when its steps drop every record, and names the record that fails', async () => {
    expect(await (await convert(own({ steps: [{ filter: 'false' }] }), createCsv(2))).plan()).toMatchObject({
      kind: 'skip',
    });
    const { error } = await (await convert(own({ steps: [{ map: '1 / number(record.qty)' }] }), createCsv(2))).plan();
    expect(error.message).toMatch(/^responses\[0]: orders.csv record 1\b.*step 1/);
  });

  test('does not guess the decimal mark of text that passed through', async () => {
    const result = await convert(
      own({ steps: [{ map: 'number(record.qty)' }] }, { decimal: ',' }),
      'id;qty\nA;1.250\n',
    );
    expect((await result.plan()).error.message).toContain('could be');
  });
});

test('a response does not count the characters of a lone XML element', async () => {
  const plan = async (when) =>
    (
      await convert(toSource({ read: { format: 'xml' }, responses: [{ ...FILE, when }] }), '<a><Tag>urgent</Tag></a>')
    ).plan();
  expect((await plan('record.Tag.length > 1')).error.message).toContain('write list(record.Tag) or text(record.Tag)');
  expect(await plan('list(record.Tag).length > 1')).toMatchObject({ kind: 'skip' });
});

describe('the step call', () => {
  async function run(call, others) {
    const profiles = new Map(
      Object.entries(others).map(([name, steps]) => [name, { spec: parseTestSpec(toSource({ steps })) }]),
    );
    const profile = compileProfile(parseTestSpec(toSource({ steps: [{ call }] })), {
      ...createTestLibrary(),
      profiles,
    });
    const { output, error } = await profile.convert({
      id: '7',
      input: Buffer.from('{"a":[1,2]}'),
      payloads: createTestPayloads(),
    });
    return error?.message ?? JSON.parse(Buffer.from(output).toString());
  }

  test('returns a list if the steps split, whatever its length', async () => {
    const parts = [{ split: 'record.a' }, { filter: 'record > 1' }];
    expect(await run({ profile: 'parts', into: 'b' }, { parts })).toEqual({ a: [1, 2], b: [2] });
  });

  test.each([
    [{ other: [{ filter: 'false' }] }, 'other gave no record'],
    [{ other: [{ map: { b: 'record.b' } }] }, 'step 1 (call): other, step 1 (map), field "b"'],
    [{ other: [{ call: { profile: 'other' } }] }, 'more than 10 deep: other -> other'],
    [{ others: [] }, 'did you mean "others"'],
  ])('reports the error: %j', async (others, message) =>
    expect(await run({ profile: 'other' }, others)).toContain(message),
  );
});

describe('state in a script', () => {
  const run = (script, state = createLocalState({ pair: { a: 1, b: 2 }, word: 'x' })) =>
    convert(toSource({ steps: [{ script }] }), '{}', { state });

  test('compares by value, and counts exactly', async () => {
    const { text } = await run(`return [
      await state.compareAndSet('pair', { b: 2, a: 1 }, null), await state.get('pair'), await state.compareAndSet('word', null, 1),
      await state.increment('n', 9007199254740992n), await state.increment('n')]`);
    expect(text.replace(/\s/g, '')).toBe('[true,null,false,9007199254740992,9007199254740993]');
  });

  test.each([
    ["state.increment('word')", 'holds no number'],
    ["state.set('a', 1, { ttl: 60 })", "{ ttl: '10m' }"],
    ["state.set('a', undefined)", 'undefined'],
    ['state.get(7)', 'a key is text'],
    ["state.set('a', 'x'.repeat(70000))", '64 KB'],
  ])('%s fails the record', async (call, message) =>
    expect((await run(`await ${call}; return 1`)).error.message).toContain(message),
  );

  test('an unreachable database is not a data error', async () => {
    const unreachableState = { readState: () => Promise.reject(new Error('connection refused')) };
    await expect(run("return state.get('a')", unreachableState)).rejects.toThrow('the shared state cannot be reached');
  });
});
