import { describe, expect, test } from 'vitest';
import { convert, createCsv, createTestLibrary, parseTestSpec, createTestPayloads } from './conversion.test-support.ts';
import { resolveAgentOptions, resolveConnectionOptions } from './options.ts';
import { readRecords } from './record-spool.ts';

const CSV = 'read: { format: csv, columns: { qty: integer } }\nwrite: { format: json }\n';
const JSON_IN = 'read: { format: json }\n';
const formatResponses = (response) => `responses: [${JSON.stringify(response)}]`;
const planResponse = async (source, ...rest) => (await convert(source, ...rest)).plan();

const library = {
  secrets: { BASE: 'https://erp.example/v1', TOKEN: 'p4ss ${job.id} $&' },
  connections: {
    erp: 'name: erp\ntype: http\noptions:\n  url: ${secrets.BASE}\n  auth: { type: bearer, token: "${secrets.TOKEN}" }',
  },
};

describe('whether a response is delivered', () => {
  test('zero records deliver nothing, unless the response has empty: deliver', async () => {
    expect((await planResponse(CSV + formatResponses({ type: 'file', directory: 'out' }), createCsv(0))).kind).toBe(
      'skip',
    );
    expect(
      (await planResponse(CSV + formatResponses({ type: 'file', directory: 'o', empty: 'deliver' }), createCsv(0)))
        .kind,
    ).toBe('outside');
  });

  test('when is evaluated on the records', async () => {
    const source = CSV + formatResponses({ type: 'file', directory: 'out', when: 'records.some((r) => r.qty > 1)' });
    expect([(await planResponse(source, createCsv(2))).kind, (await planResponse(source, createCsv(3))).kind]).toEqual([
      'skip',
      'outside',
    ]);
  });

  test('record is defined for a document, and rejected for a list of one', async () => {
    const source = JSON_IN + formatResponses({ type: 'file', directory: 'out', name: '${record.id}.json' });
    expect((await planResponse(source, '{"id":9007199254740993}')).options.name).toBe('9007199254740993.json');
    expect((await planResponse(source, '[{"id":1}]')).error.message).toMatch(
      /^orders.csv: "record" needs an input of one doc/,
    );
  });

  test('records are kept only if an option references them', async () => {
    const counted = await convert(
      CSV + formatResponses({ type: 'file', directory: '${records.length}' }),
      createCsv(3),
    );
    expect([counted.records, (await counted.plan()).options.directory]).toEqual([undefined, '3']);
    const first = await convert(
      CSV + formatResponses({ type: 'file', directory: '${records[1].id}-${records.length}' }),
      createCsv(30_000),
    );
    expect((await first.plan()).options.directory).toBe('A1-30000');
  });

  test('stored records are read back unchanged', async () => {
    const payloads = createTestPayloads();
    const input = '[{"__proto__":"a","n":0.12345678901234567890123},"",null,[1]]';
    const source = JSON_IN + formatResponses({ type: 'profile', profile: 'next', each: true });
    const { records } = await convert(source, input, { payloads });
    const read = [];
    for await (const batch of readRecords(records, payloads)) read.push(...batch);
    expect([Object.keys(read[0]), read[0].n.toFixed(), ...read.slice(1)]).toEqual([
      ['__proto__', 'n'],
      '0.12345678901234567890123',
      '',
      null,
      [1],
    ]);
  });
});

describe('options', () => {
  test('data is escaped, a secret is not, and neither is read as a template', async () => {
    const response = {
      type: 'http',
      url: '${secrets.BASE}/orders/${record.id}',
      headers: { a: '${secrets.TOKEN}|${record.id}' },
    };
    const { options } = await planResponse(JSON_IN + formatResponses(response), '{"id":"../${secrets.TOKEN}"}', {
      library,
    });
    expect(options.url).toBe('https://erp.example/v1/orders/..%2F%24%7Bsecrets.TOKEN%7D');
    expect(options.headers.a).toBe('p4ss ${job.id} $&|../${secrets.TOKEN}');
    expect(Object.keys(options)).not.toEqual(expect.arrayContaining(['type']));
  });

  test('a name in the data cannot escape the directory', async () => {
    const planned = await planResponse(
      JSON_IN + formatResponses({ type: 'file', directory: 'out', name: '${record.id}' }),
      '{"id":"../x"}',
    );
    expect(planned.options?.name ?? '').not.toContain('/');
  });

  test('a named connection is merged in', async () => {
    const { options } = await planResponse(
      formatResponses({ type: 'http', connection: 'erp', path: '/${job.id}' }),
      'a',
      {
        library,
      },
    );
    expect(options).toMatchObject({ url: library.secrets.BASE, path: '/7', auth: { token: library.secrets.TOKEN } });
  });

  test.each([
    [{ type: 'http', connection: 'epr' }, 'there is no connection "epr"; did you mean "erp"?'],
    [
      { type: 'http', url: 'http://erp.example', auth: { type: 'bearer', token: '${secrets.NONE}' } },
      'responses[0].auth.token: there is no secret named "NONE"',
    ],
  ])('%j fails the job before anything is delivered', async (response, message) => {
    const { error } = await convert(formatResponses(response), 'a', { library });
    expect(error).toEqual({ kind: 'profile', message: expect.stringContaining(message) });
  });

  test('an error names the option, and never contains a secret', async () => {
    const source = (header) => formatResponses({ type: 'http', url: 'http://erp.example', headers: { a: header } });
    const { error } = await planResponse(source('${number(secrets.TOKEN.toUpperCase())}'), 'a', { library });
    expect(error.message).toMatch(/^orders.csv: responses\[0\].headers.a: /);
    expect(error.message).not.toMatch(/p4ss/i);
  });

  test("an agent's and a connection's secrets are resolved", () => {
    const spec = parseTestSpec(
      'agent:\n  type: http\n  path: /in\n  signature: { secret: "${secrets.TOKEN}" }\n  reply: { body: "${job.id}" }',
    );
    expect(resolveAgentOptions(spec, createTestLibrary(library))).toMatchObject({
      signature: { secret: library.secrets.TOKEN },
      reply: { body: '${job.id}' },
    });
    expect(() => resolveAgentOptions(spec, createTestLibrary())).toThrow('there is no secret named "TOKEN"');
    expect(resolveConnectionOptions('erp', createTestLibrary(library))).toMatchObject({
      type: 'http',
      options: { url: library.secrets.BASE },
    });
  });
});

describe('chains', () => {
  test('a child gets the output, named for its format', async () => {
    const info = { name: 'orders.csv', headers: { cookie: 'a' }, query: { shop: 'north' } };
    const response = { type: 'profile', profile: 'next', queue: 'LoadBalanceTask', delay: '5s' };
    const result = await convert(CSV + formatResponses(response), createCsv(1), { info });
    const { children } = await result.plan();
    expect(children).toMatchObject({
      step: '1',
      profile: 'next',
      balanced: true,
      inputs: [{ delay: { forMs: 5000 } }],
    });
    expect(await result.readChildInputs(children)).toEqual([
      {
        name: 'orders.json',
        contentType: 'application/json',
        query: info.query,
        text: result.text,
        bytes: result.bytes,
      },
    ]);
  });

  test('each creates a job for every record that qualifies', async () => {
    const response = { type: 'profile', profile: 'next', each: true, when: 'record.qty !== 1' };
    const result = await convert(CSV + formatResponses(response), createCsv(3));
    expect(await result.readChildInputs((await result.plan()).children)).toMatchObject([
      { name: 'orders-1.json', text: '{"id":"A0","qty":0}\n' },
      { name: 'orders-3.json', text: '{"id":"A2","qty":2}\n' },
    ]);
  });

  test.each([300, 5000])('%i children are read back complete and in order', async (count) => {
    const result = await convert(
      CSV + formatResponses({ type: 'profile', profile: 'next', each: true }),
      createCsv(count),
    );
    const { children } = await result.plan();
    expect(Array.isArray(children.inputs)).toBe(count === 300);
    const quantities = (await result.readChildInputs(children)).map(({ text }) => JSON.parse(text).qty);
    expect(quantities).toEqual(Array.from({ length: count }, (_, index) => index));
  });
});

describe('replies', () => {
  const renderReply = async (reply, record) => {
    const source = `${JSON_IN}agent: ${JSON.stringify({ type: 'http', path: '/in', reply })}`;
    const { body, ...rest } = await (await convert(source, JSON.stringify(record))).reply();
    return { ...rest, body: body && Buffer.from(body).toString() };
  };

  test('status and headers are rendered, and the body is the output', async () => {
    const reply = { status: '${record.isNew ? 201 : 200}', headers: { Location: '/o/${record.id}' } };
    expect(await renderReply(reply, { isNew: true, id: 5 })).toEqual({ status: 201, headers: { location: '/o/5' } });
  });

  test('data is escaped in a JSON or an XML body', async () => {
    const record = { text: '","admin":"<b>', n: 2 };
    const json = await renderReply({ body: '{"a":"${record.text}","b":${record.text},"n":${record.n}}' }, record);
    expect(JSON.parse(json.body)).toEqual({ a: record.text, b: record.text, n: 2 });
    expect(json.headers['content-type']).toBe('application/json');
    expect((await renderReply({ body: '<a>${record.text}</a>' }, { text: '<b>&' })).body).toBe(
      '<a>&#60;b&#62;&#38;</a>',
    );
  });

  test.each([{ status: '${record.text}' }, { headers: { a: '${record.text}' } }])(
    '%j rejects an invalid value',
    async (reply) => {
      expect((await renderReply(reply, { text: '200\r\nb: c' })).error.message).toContain('agent.reply.');
    },
  );
});
