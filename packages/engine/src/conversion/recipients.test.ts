import { describe, expect, test } from 'vitest';
import { convert } from './conversion.test-support.ts';

const TWO_PARTNERS = 'partner,number\nnorth,1\nsouth,2\nnorth,3\n';
const ONE_PARTNER = 'partner,number\nnorth,1\nnorth,2\n';
const FILE = { type: 'file', directory: 'out' };

const convertRows = (profile, input = TWO_PARTNERS, job = {}) =>
  convert(JSON.stringify({ read: { format: 'csv' }, write: { format: 'json' }, ...profile }), input, job);

async function planRows(profile, input?, job?) {
  return (await convertRows(profile, input, job)).plan();
}

describe.each([
  { format: 'edifact', sender: 'MILL', version: 'D:96A:UN', messages: { INVOIC: ['BGM+380+{number}'] } },
  { format: 'x12', sender: 'MILL', messages: { 810: ['BIG**{number}'] } },
])('$format interchanges for two partners', (write) => {
  const steps = [{ map: { number: 'record.number', interchange: { recipient: 'record.partner' } } }];
  const listPartners = (output) => [...new Set(String(output).match(/north|south/g))];

  test("are rejected in the profile's output, unless it has multipleRecipients", async () => {
    const refused = await convertRows({ steps, write, responses: [FILE] });
    expect(refused.error.message).toMatch(/output record 2: the recipient is "south.*"north.*multipleRecipients/);
    const { text } = await convertRows({ steps, write: { ...write, multipleRecipients: true }, responses: [FILE] });
    expect(listPartners(text)).toEqual(['north', 'south']);
  });

  test("are rejected in a response's own output, unless that has multipleRecipients", async () => {
    const refused = await planRows({ steps, responses: [{ ...FILE, write }] });
    expect(refused.error.message).toMatch(/^responses\[0\]: .*multipleRecipients/);
    const { own } = await planRows({ steps, responses: [{ ...FILE, write: { ...write, multipleRecipients: true } }] });
    expect(listPartners(own.output)).toEqual(['north', 'south']);
  });

  test.each(['profile', 'response'])('are separated by each, with the write of the %s', async (owner) => {
    const response = { type: 'profile', profile: 'send', each: true };
    const profile = owner === 'profile' ? { write, responses: [response] } : { responses: [{ ...response, write }] };
    const result = await convertRows({ steps, ...profile });
    const inputs = await result.readChildInputs((await result.plan()).children);
    expect(inputs.map(({ text }) => listPartners(text))).toEqual([['north'], ['south'], ['north']]);
  });

  test('are separated by a filter in each response', async () => {
    const responses = ['north', 'south'].map((partner) => ({
      ...FILE,
      steps: [{ filter: `record.interchange.recipient === '${partner}'` }],
    }));
    const result = await convertRows({ steps, write, responses });
    expect(listPartners((await result.plan(0)).own.output)).toEqual(['north']);
    expect(listPartners((await result.plan(1)).own.output)).toEqual(['south']);
  });
});

describe.each([
  ['vars.partner', [{ vars: { number: 'record.number', partner: 'record.partner' } }]],
  ['records[0].partner', []],
])('a destination computed from %s', (source, steps) => {
  const partner = `\${${source}}`;

  test.each([
    ['directory', { type: 'file', directory: `out/${partner}` }],
    ['name', { ...FILE, name: `${partner}/rows.json` }],
    ['url', { type: 'http', url: `https://example.com/${partner}` }],
    ['topic', { type: 'mqtt', url: 'mqtt://example.com', topic: `rows/${partner}` }],
    ['routingKey', { type: 'amqp', url: 'amqp://example.com', exchange: 'rows', routingKey: partner }],
  ])('must be the same %s for all records', async (option, response) => {
    const profile = { steps, responses: [response] };
    const { error } = await planRows(profile);
    expect(error.message).toMatch(new RegExp(`responses\\[0\\]\\.${option} is ".*north.*south.*multipleRecipients`));
    expect((await planRows(profile, ONE_PARTNER)).options[option]).toContain('north');
    const allowed = await planRows({ ...profile, write: { format: 'csv', multipleRecipients: true } });
    expect(allowed.options[option]).toContain('north');
  });

  test('does not include the file name', async () => {
    const { options } = await planRows({ steps, responses: [{ ...FILE, name: `${partner}.json` }] });
    expect(options.name).toBe('north.json');
  });
});

describe('variables', () => {
  const steps = [{ vars: { partner: 'record.partner', count: '(vars.count ?? 0) + 1' } }];
  const deliver = { responses: [{ type: 'file', directory: 'out/${vars.partner}' }] };

  async function planChildren(response, childProfile = {}) {
    const result = await convertRows({ steps, responses: [{ type: 'profile', profile: 'send', ...response }] });
    const children = await result.readChildInputs((await result.plan()).children);
    return Promise.all(
      children.map(({ text, vars, alternativeVars }) =>
        planRows({ read: { format: 'json' }, ...deliver, ...childProfile }, text, { info: { vars, alternativeVars } }),
      ),
    );
  }

  test('one that accumulates may be part of a destination', async () => {
    const { options } = await planRows({ steps, responses: [{ type: 'file', directory: 'out/${vars.count}' }] });
    expect(options.directory).toBe('out/3');
  });

  test('two steps may set one in sequence', async () => {
    const { options } = await planRows({ steps: [{ vars: { partner: "'none'" } }, ...steps], ...deliver }, ONE_PARTNER);
    expect(options.directory).toBe('out/north');
  });

  test("the last record's value does not select the destination of a later job", async () => {
    const plans = [...(await planChildren({})), ...(await planChildren({ each: true }))];
    expect(plans.map(({ error }) => error.message)).toEqual(Array(4).fill(expect.stringContaining('"out/south"')));
  });

  test('a value that is reassigned for each record does', async () => {
    const byResponse = await planChildren({ each: true, vars: { partner: 'record.partner' } });
    const byChildStep = await planChildren({ each: true }, { steps });
    for (const plans of [byResponse, byChildStep]) {
      expect(plans.map(({ options }) => options.directory)).toEqual(['out/north', 'out/south', 'out/north']);
    }
  });
});
