import { expect, test, vi } from 'vitest';
import { convert, createCsv } from './conversion.test-support.ts';

const X12 = { format: 'x12', sender: 'A', recipient: 'B', version: '004010', messages: { 810: ['BIG**{id}*{qty}'] } };
const FILE = { type: 'file', directory: 'out' };
const FAILING_STEPS = [{ map: "fail('the step ran')" }];

async function planResponse(response, overrides = {}) {
  const next = vi.fn(async () => 1);
  const source = { read: { format: 'csv', columns: { qty: 'integer' } }, responses: [response] };
  const result = await convert(JSON.stringify(source), createCsv(2), { counters: { next }, ...overrides });
  return { result, plan: await result.plan(), drawCount: next.mock.calls.length };
}

test.each([
  ['a write', { when: 'false', write: X12 }],
  ['a write and a when over records', { when: 'records.some((r) => r.qty > 5)', write: X12 }],
  [
    'a when over the records of its steps',
    { when: 'records[0].qty === 0', steps: [{ set: { qty: '7' } }], write: X12 },
  ],
  ['a when over the variables of its steps', { when: 'vars.n !== 1', steps: [{ vars: { n: '1' } }], write: X12 }],
  ['a write that would fail', { when: 'records.length > 5', steps: [{ map: { other: '1' } }], write: X12 }],
  ['steps that would fail', { when: "input.name === 'other'", steps: FAILING_STEPS }],
  ['steps that leave no record', { steps: [{ filter: 'false' }], write: X12 }],
  ['a template that would fail', { when: 'false', name: "${fail('the template ran')}" }],
  [
    'a missing secret',
    {
      when: 'false',
      type: 'http',
      directory: undefined,
      url: 'http://x',
      auth: { type: 'bearer', token: '${secrets.NONE}' },
    },
  ],
])('a skipped response with %s neither fails nor increments a counter', async (_, options) => {
  expect(await planResponse({ ...FILE, ...options })).toMatchObject({ plan: { kind: 'skip' }, drawCount: 0 });
});

test('a response that a replay excludes runs nothing', async () => {
  const info = { replay: { of: '1', response: 2 } };
  expect((await planResponse({ ...FILE, steps: FAILING_STEPS }, { info })).plan.kind).toBe('skip');
});

test('with each, a record that when excludes is not written', async () => {
  const steps = [{ map: 'record.qty === 0 ? { other: 1 } : record' }];
  const { plan } = await planResponse({
    type: 'profile',
    profile: 'next',
    each: true,
    when: "'id' in record",
    steps,
    write: X12,
  });
  expect(plan.children.inputs).toHaveLength(1);
});

test('a when over the records of its steps leads to the same output as none', async () => {
  const response = { ...FILE, steps: [{ set: { qty: 'record.qty + 7' } }], write: { format: 'csv' } };
  const [plain, conditional] = await Promise.all([
    planResponse(response),
    planResponse({ ...response, when: 'records[0].qty === 7' }),
  ]);
  expect(conditional.plan).toMatchObject({
    kind: 'outside',
    own: { output: plain.plan.own.output, mediaType: plain.plan.own.mediaType },
  });
});

test('a missing secret fails a response whose when is true', async () => {
  const { plan } = await planResponse({
    type: 'http',
    when: 'true',
    url: 'http://x',
    auth: { type: 'bearer', token: '${secrets.NONE}' },
  });
  expect(plan.error.message).toContain('responses[0].auth.token: there is no secret named "NONE"');
});
