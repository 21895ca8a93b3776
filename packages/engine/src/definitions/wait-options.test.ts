import { expect, test } from 'vitest';
import { parseProfile } from './parse-profile.ts';

const getFirstProblem = (source) => parseProfile(source, { name: 'p' }).problems?.[0]?.message;
const response = (options) => `responses:\n  - { ${options} }`;

test.each([
  ['orderBy: record.customer', /before the input is read/],
  ['orderBy: inptu.name', /inptu/],
  [response('type: task, title: a, escalate: { role: admin }'), /needs "due"/],
  [response('type: task, title: a, form: { x: { type: choice } }'), /needs "options"/],
  [response('type: task, title: a, form: { x: { type: date, min: 1 } }'), /neither "min" nor "max"/],
  [response('type: task, title: "${secrets.KEY}"'), /cannot hold a secret/],
  [response('type: task, title: a, form: { x: { type: text, label: "${input.name}" } }'), /cannot hold data/],
  [response('type: task, title: a, form: { x: { type: text, label: "${secrets.KEY}" } }'), /cannot hold a secret/],
  [response('type: wait, key: a'), /timeout/],
  [`read: { format: csv }\n${response('type: message, key: "${record.id}"')}`, /each: true/],
])('%s is rejected', (source, cause) => {
  expect(getFirstProblem(source)).toMatch(cause);
});

test.each([
  "orderBy: input.headers['x-record']",
  'orderBy: vars.customer',
  `read: { format: csv }\n${response('type: message, each: true, key: "${record.id}"')}`,
])('%s is valid', (source) => {
  expect(getFirstProblem(source)).toBeUndefined();
});
