import { agents, pluginSteps } from '@yardmaster/connectors';
import { formats } from '@yardmaster/formats';
import type { StepKind } from '@yardmaster/profile';
import { expect, test } from 'vitest';
import { z } from 'zod';
import {
  isSideEffectFree,
  readsEarlierResponses,
  readsExternalData,
  runsCode,
  writesControlNumbers,
} from './capabilities.ts';
import { findFormat } from './format-options.ts';
import { parseProfile } from './parse-profile.ts';
import { getSharedSourceName } from './source-name.ts';
import { hasStepCapability } from './step-schema.ts';

const createStep = (capabilities: Partial<StepKind>): StepKind => ({
  schema: z.string(),
  fields: 'kept',
  compile: () => ({ kind: 'each', apply: (record) => record }),
  ...capabilities,
});
Object.assign(pluginSteps, {
  plain: createStep({}),
  pure: createStep({ deterministic: true }),
  notify: createStep({ sideEffects: true }),
  rate: createStep({ readsExternalData: true }),
});
formats.push({ ...findFormat('json')!, name: 'numbered', usesCounters: true, acknowledges: true });
const agent = { description: '', run: async () => {} };
agents.push(
  { ...agent, type: 'queue', options: z.strictObject({}), getSourceName: () => 'queue:orders' },
  { ...agent, type: 'share', options: z.strictObject({ directory: z.string(), pattern: z.string() }) },
);

function parseSpec(sections: object) {
  const parsed = parseProfile(JSON.stringify({ name: 'a', read: { format: 'json' }, ...sections }));
  if (parsed.problems) throw new Error(parsed.problems[0]!.message);
  return parsed.spec;
}
const file = { type: 'file', directory: 'out' };

test.each([
  [{ steps: [{ script: 'return record' }] }, true],
  [{ steps: [{ notify: 'a' }] }, true],
  [{ steps: [{ map: 'record.lines.map(modules.a.b)' }] }, true],
  [{ keys: { order: 'modules.a.b(record)' } }, true],
  [{ duplicates: { within: '1d', key: 'modules.a.b(record)' } }, true],
  [{ agent: { type: 'file', directory: 'in' }, claim: 'modules.a.b(record)' }, true],
  [{ agent: { type: 'http', path: '/a', reply: { body: '${modules.a.b()}' } } }, true],
  [{ responses: [{ ...file, name: '${modules.a.b()}' }] }, true],
  [{ responses: [{ ...file, when: 'modules.a.b()' }] }, true],
  [{ responses: [{ ...file, steps: [{ filter: 'modules.a.b()' }] }] }, true],
  [{ responses: [{ type: 'profile', profile: 'b', vars: { a: 'modules.a.b()' } }] }, true],
  [{ responses: [{ type: 'profile', profile: 'b', delay: '${modules.a.b()}' }] }, true],
  [{ steps: [{ plain: 'a' }, { map: 'record.modules' }] }, false],
  [{ responses: [{ type: 'file', directory: 'modules/${input.stem}' }] }, false],
])('%j runs code: %s', (sections, expected) => expect(runsCode(parseSpec(sections))).toBe(expected));

test.each([
  [{ map: { job: 'record.job' } }, false],
  [{ pure: 'a' }, false],
  [{ plain: 'a' }, true],
  [{ map: 'job.attempt' }, true],
  [{ map: 'now()' }, true],
  [{ map: 'record.lines.map(uuid)' }, true],
  [{ map: 'modules.a.b()' }, true],
])('%j is volatile: %s', (step, expected) => {
  const { steps } = parseSpec({ steps: [step] });
  expect(hasStepCapability(steps, 'isVolatile')).toBe(expected);
  // A job thread has a copy that it has not validated.
  expect(hasStepCapability(structuredClone(steps), 'isVolatile')).toBe(expected);
});

test.each([
  [{ ...file, when: 'responses.file.ok' }, true],
  [{ ...file, name: '${responses.file.note}' }, true],
  [{ type: 'file', directory: 'responses/${input.stem}' }, false],
])('%j reads earlier responses: %s', (response, expected) => {
  expect(readsEarlierResponses(parseSpec({ responses: [file, response] }).responses[1]!)).toBe(expected);
});

test('a step that reads external data has no side effects', () => {
  const spec = parseSpec({ steps: [{ rate: 'a' }] });
  expect([readsExternalData(spec), isSideEffectFree(spec)]).toEqual([true, true]);
});

test('a format declares counters and acknowledgements', () => {
  const spec = parseSpec({ write: { format: 'numbered' } });
  expect([writesControlNumbers(spec), isSideEffectFree(spec)]).toEqual([true, false]);
  const acknowledge = { profile: 'b' };
  expect(() => parseSpec({ read: { format: 'numbered' }, acknowledge })).not.toThrow();
  expect(() => parseSpec({ acknowledge })).toThrow('reads edifact or x12 or numbered');
});

test.each([
  [{ type: 'file', directory: './in/edi/' }, '@in/edi'],
  [{ type: 'sftp', connection: 'acme', directory: 'outbox' }, '@sftp:acme:outbox'],
  [{ type: 'queue' }, '@queue:orders'],
  [{ type: 'share', directory: 'in', pattern: '*' }, '@share:in'],
  [{ type: 'cron', schedule: '* * * * *' }, undefined],
])('the source name of %j is %s', (agent, expected) => {
  expect(getSharedSourceName(parseSpec({ agent }).agent)).toBe(expected);
});
