import { pack, unpack } from '@yardmaster/protocol';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseTestSpec } from '../conversion/conversion.test-support.ts';
import { hasSideEffects, NOT_STARTED } from './progress.ts';
import { resumeOnVersion } from './resumption.ts';

const file = (directory: string, options = {}) => ({ type: 'file', directory, ...options });
const createSpec = (responses) => parseTestSpec(JSON.stringify({ read: { format: 'csv' }, responses }));
const converted = { output: Buffer.from('x'), mediaType: 'text/csv' };
const DELIVERED = { type: 'file', status: 'delivered' };

/** Resumes on `after` a checkpoint of `before` that has only the fields of release 0.1.0, unless `fields` adds others. */
function resume(before, fields, after) {
  const stored = { version: 1, converted, done: 0, made: 0, detail: { responses: [] }, ...fields };
  return resumeOnVersion(unpack(pack(stored)), { 1: createSpec(before) }, { version: 2, spec: createSpec(after) });
}

test('a checkpoint of 0.1.0 keeps its outcomes, staging record and slots', () => {
  const staged = { address: '', target: 'b/x', hidden: 'b/.x' };
  const fields = { done: 1, staged, detail: { responses: [DELIVERED] } };
  const { progress } = resume([file('a'), file('b')], fields, [file('new'), file('b'), file('a')]);
  expect(progress).toMatchObject({ done: 0, staged: undefined, detail: { responses: [] } });
  expect(progress.edits.responses).toMatchObject([
    { slot: 3 },
    { slot: 2, progress: { staged } },
    { slot: 1, outcome: DELIVERED },
  ]);
  expect(hasSideEffects(progress)).toBe(true);
});

test('the children of the conversion come first, regardless of their progress', () => {
  const fields = { converted: { ...converted, children: [{ step: 'rejects' }] }, made: 1000 };
  expect(resume([file('a')], fields, [file('b'), file('a')]).progress).toMatchObject({ done: 0, made: 1000 });
});

test('a response that has created some of its children creates the same remainder, for the current profile', () => {
  const each = { type: 'profile', profile: 'old', each: true, when: "record.id !== ''" };
  const { progress, spec } = resume([each], { made: 1000 }, [{ type: 'profile', profile: 'new' }]);
  expect([progress.made, spec.responses[0]]).toMatchObject([1000, { ...each, profile: 'new' }]);
});

test.each([
  ['is tried again', [], 0],
  [
    'stays failed once a later response has acted on that',
    [file('b', { when: "responses.file.status === 'failed'" })],
    2,
  ],
])('a failed response with a corrected target %s', (_, later, done) => {
  const outcomes = [{ type: 'file', status: 'failed' }, ...later.map(() => DELIVERED)];
  const fields = { done: outcomes.length, detail: { responses: outcomes } };
  const list = (directory: string) => [file(directory, { onFailure: 'continue' }), ...later, file('last')];
  expect(resume(list('wrong'), fields, list('right')).progress.done).toBe(done);
});

test('over any series of edits, each response is delivered once and no two share a slot', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  const edit = fc.record({ listed: fc.shuffledSubarray(names), deliveryCount: fc.nat(2) });
  const specs = new Map(names.map((name) => [name, createSpec([file(name, { id: name })]).responses[0]]));
  const base = createSpec([]);
  const property = fc.asyncProperty(fc.array(edit, { minLength: 1, maxLength: 6 }), async (edits) => {
    const versions = {};
    const delivered: [name: string, slot: number][] = [];
    let progress = { version: 1, converted, done: 0, ...NOT_STARTED, detail: { responses: [] } };
    for (const [index, { listed, deliveryCount }] of edits.entries()) {
      const version = index + 1;
      const spec = (versions[version] = { ...base, responses: listed.map((name) => specs.get(name)) });
      progress = resumeOnVersion(unpack(pack(progress)), versions, { version, spec }).progress;
      for (
        let remaining = version === edits.length ? Infinity : deliveryCount;
        progress.done < listed.length;
        progress.done++
      ) {
        const { outcome, slot = progress.done + 1 } = progress.edits?.responses[progress.done] ?? {};
        if (!outcome && remaining-- === 0) break;
        if (!outcome) delivered.push([listed[progress.done], slot]);
        progress.detail.responses.push(DELIVERED);
      }
    }
    const [deliveredNames, slots] = [delivered.map(([name]) => name), delivered.map(([, slot]) => slot)];
    expect([new Set(deliveredNames).size, new Set(slots).size]).toEqual([delivered.length, delivered.length]);
    expect(deliveredNames).toEqual(expect.arrayContaining(edits.at(-1)!.listed));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
