import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { runLocally } from '../authoring/run-locally.ts';
import { createTestLibrary, parseTestSpec, createTestPayloads } from './conversion.test-support.ts';

const PROFILE = {
  read: { format: 'edifact', messages: { ORDERS: ['BGM+220+{number}'] } },
  write: { format: 'json' },
  acknowledge: { profile: 'outbox' },
};
const FAILING_STEPS = [{ validate: "record.number === 'none'" }];
const INVALID_BODY = 'XYZ';

const createInterchange = (control, body = 'BGM+220+PO-3') =>
  `UNB+UNOC:3+SHOP+MILL+270131:0915+${control}'UNH+1+ORDERS:D:96A:UN'${body}'UNT+3+1'UNZ+1+${control}'`;

/** Resolves with the action codes of each CONTRL for a conversion that must fail. */
async function getActionCodes(options, input) {
  const spec = parseTestSpec(JSON.stringify({ ...PROFILE, ...options }));
  const result = await runLocally(spec, createTestLibrary(), {
    input: Buffer.from(input),
    payloads: createTestPayloads(),
  });
  expect(result.error).toBeDefined();
  return result.acknowledgements.map((job) =>
    Array.from(
      Buffer.from(job.input)
        .toString()
        .matchAll(/(UC[IM])\+\d+\+(?:SHOP\+MILL|ORDERS[^+]*)\+(\d)/g),
      ([, tag, code]) => `${tag} ${code}`,
    ).join(),
  );
}

test.each([
  ['a step', { steps: FAILING_STEPS }],
  ['a script', { steps: [{ script: "throw new Error('no article')" }] }],
  ['a missing code table', { steps: [{ set: { article: "lookup('articles', record.number)" } }] }],
  ['the writer', { write: { format: 'x12', sender: 'A-NAME-THAT-IS-TOO-LONG' } }],
  ['rejects.max, reached by a step', { steps: FAILING_STEPS, rejects: { profile: 'rejects', max: 0 } }],
])('valid input is accepted although %s fails the job', async (_cause, options) => {
  expect(await getActionCodes(options, createInterchange(1))).toEqual(['UCI 7']);
  expect(await getActionCodes(options, gzipSync(createInterchange(1)))).toEqual(['UCI 7']);
});

test('input beyond the point at which a step failed is checked and acknowledged too', async () => {
  const large = Array.from({ length: 4 }, (_, index) =>
    createInterchange(index + 1, `BGM+220+${'7'.repeat(80_000)}`),
  ).join('');
  expect(await getActionCodes({ steps: FAILING_STEPS }, large)).toEqual(Array(4).fill('UCI 7'));
  expect(await getActionCodes({ steps: FAILING_STEPS }, large + createInterchange(5, INVALID_BODY))).toEqual([
    ...Array(4).fill('UCI 4'),
    'UCI 4,UCM 4',
  ]);
});

test('messages that do not fit their layout reject the whole input only beyond rejects.max', async () => {
  const input = createInterchange(1) + createInterchange(2, INVALID_BODY);
  const getCodesWithMax = (max) =>
    getActionCodes({ steps: FAILING_STEPS, rejects: { profile: 'rejects', max } }, input);
  expect(await getCodesWithMax(1)).toEqual(['UCI 7', 'UCI 7,UCM 4']);
  expect(await getCodesWithMax(0)).toEqual(['UCI 4', 'UCI 4,UCM 4']);
});
