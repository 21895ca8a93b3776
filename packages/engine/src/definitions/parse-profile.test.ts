import { expect, test } from 'vitest';
import { parseConnection, parseProfile } from './parse-profile.ts';

const parseOrders = (source) => parseProfile(`name: orders\n${source}`);
const listProblems = (source) => parseOrders(source).problems?.map(({ line, message }) => `${line} ${message}`);

test('a spec is plain JSON with its defaults filled in', () => {
  const { spec } = parseOrders('rate: 5/10s\nresponses: [{ type: profile, profile: next, delay: 2m }]');
  expect(JSON.parse(JSON.stringify(spec))).toEqual({
    name: 'orders',
    enabled: true,
    steps: [],
    responses: [{ type: 'profile', profile: 'next', context: 'DataWizard', each: false, delay: '2m', empty: 'skip' }],
    route: { labels: [] },
    timeout: 600_000,
    retry: { attempts: 5, delay: 1000, maxDelay: 300_000 },
    rate: { count: 5, perMs: 10_000 },
    priority: 0,
    tests: [],
  });
});

test('a scalar keep sets the retention period of jobs', () => {
  expect(parseOrders('keep: 7d').spec.keep).toEqual({ jobs: 7 * 86_400_000 });
});

test.each([
  ['', undefined, undefined],
  ['read: { format: csv }', 'csv', 'csv'],
  ['read: { format: csv }\nwrite: { delimiter: ";" }', 'csv', 'csv'],
  ['write: { format: csv }', 'json', 'csv'],
  ['steps: [{ filter: record.open === true }]', 'json', 'json'],
  ['write: { wrapper: gzip }', undefined, 'bytes'],
  ['read: { wrapper: zip }', 'bytes', undefined],
])('%j reads %s and writes %s', (source, read, write) => {
  const { spec } = parseOrders(source);
  expect([spec.read?.format, spec.write?.format]).toEqual([read, write]);
});

test.each([
  ['raed: {}', '2 unknown key "raed"; did you mean "read"?'],
  ['read:\n  format: cvs', '3 read.format: cannot be "cvs"; did you mean "csv"?'],
  ['read:\n  format: csv\n  colums: {}', '4 read: unknown key "colums"; did you mean "columns"?'],
  ['read:\n  format: csv\n  columns:\n    qty: interger', /^5 read.columns.qty: .*did you mean "integer"/],
  ['read:\n  format: csv\n  columns:\n    due:\n      type: dat', /^6 read.columns.due.type: .*did you mean "date"/],
  ['agent:\n  type: http\n  path: /a\n  reply:\n    stauts: 201', /^6 agent.reply: .*did you mean "status"/],
  ['agent:\n  type: http\n  path: /a\n  reply:\n    body: { ok: true }', /^6 agent.reply.body: .*in quotes/],
  ['read:\n  columns: {}', /^2 read.format: is required; use one of: csv/],
  ['agent:\n  type: file\n  directroy: in', '4 agent: unknown key "directroy"; did you mean "directory"?'],
  ['agent: { type: file, directory: "${input.name}" }', /^2 agent.directory: this option cannot hold data/],
  ['responses:\n  - type: fiel', '3 responses[0].type: cannot be "fiel"; did you mean "file"?'],
  ['responses:\n  - type: profile\n    profile: a\n    queue: LoadBalancerTask', /^5 .*did you mean "LoadBalanceTask"/],
  [
    'responses:\n  - type: http\n    connection: erp\n    url: http://erp',
    /^5 responses\[0\].url: belongs in the conn/,
  ],
  ['responses:\n  - type: file\n    directory: out\n    name: ${inptu.stem}', /^5 responses\[0\].name: .*input/],
  ['responses:\n  - type: file\n    directory: out\n    when: records.length > 1', /^5 .*no "read" format/],
  ['read: { format: csv }\nresponses:\n  - type: file\n    directory: ${record.id}', /^5 .*several records/],
  ['steps:\n  - fliter: record.a', /^3 .*did you mean "filter"/],
  ['steps:\n  - map:\n      a: record.a\n      account: 0100', /^5 .*\$const/],
  ['steps:\n  - map:\n      due: 2027-10-31', /^4 .*\$const/],
  ['read: { format: bytes }\nsteps: [{ map: record }]', /^2 read.format: this profile works on records/],
  ['read: { format: csv }\nacknowledge: { profile: acks }', /^3 acknowledge: only a profile that reads edifact/],
  ['read: { format: fixed, fields: [] }', /^2 read.fields: /],
  [
    'write: { format: x12 }\nresponses: [{ type: profile, profile: a, each: true }, { type: file, directory: o }]',
    /^3 responses\[0\].each: control numbers/,
  ],
  ['timeout: 10', /^2 timeout: write a duration with its unit/],
  ['timeout: 30d', /^2 timeout: must be more than 0 and at most 24d/],
  ['rate: 100', /^2 rate: write a count for each period/],
  ['tests:\n  - input: a', /^3 tests\[0\]: give one of "output"/],
])('%j is rejected', (source, problem) => {
  expect(listProblems(source)).toEqual([typeof problem === 'string' ? problem : expect.stringMatching(problem)]);
});

test.each(['../up', 'a b', '-a', 'a.b', 'x'.repeat(65)])('%s is an invalid name', (name) => {
  expect(parseProfile(`name: ${name}`).problems[0].message).toContain('name: use up to 64 letters');
});

test('the name in the source overrides the name option', () => {
  expect(parseProfile('{}').problems[0].message).toBe('name: is required');
  expect(parseProfile('{}', { name: 'given' }).spec.name).toBe('given');
  expect(parseProfile('name: 2027', { name: 'given' }).spec.name).toBe('2027');
});

test('a connection replaces the inline options', () => {
  const [response] = parseOrders('responses: [{ type: http, connection: erp, path: /orders }]').spec.responses;
  expect(response).toMatchObject({ connection: 'erp', path: '/orders', method: 'POST' });
  expect(response).not.toHaveProperty('timeout');
});

test('a connection is validated by its type', () => {
  const connection = (options) => parseConnection(`name: erp\ntype: http\noptions:\n  ${options}`);
  expect(connection('url: https://erp.example').spec.options).toMatchObject({ timeout: 60_000 });
  expect(connection('ulr: https://erp.example').problems).toEqual([
    { line: 4, column: 3, message: 'options: unknown key "ulr"; did you mean "url"?' },
  ]);
  expect(connection('url: https://${input.name}').problems[0].message).toContain('cannot hold data');
});
