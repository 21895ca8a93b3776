import { describe, expect, test } from 'vitest';
import { startHttpServer } from '../../../packages/connectors/src/http/server.test-support.ts';
import { convert } from '../../../packages/engine/src/conversion/conversion.test-support.ts';

const toJson = (value) => JSON.stringify(value);

describe('the step http', () => {
  const run = (http, records, library?) => convert(toJson({ steps: [{ http }] }), toJson(records), { library });

  test('signs in through a connection, escapes data, and sends equal requests once', async () => {
    const { url, seen } = await startHttpServer(({ query }) =>
      query.id === 'gone' ? { status: 404 } : { body: { name: query.id } },
    );
    const options = { url, auth: { type: 'bearer', token: '${secrets.KEY}' } };
    const library = {
      connections: { crm: toJson({ name: 'crm', type: 'http', options }) },
      secrets: { KEY: 'key-1234' },
    };
    const ids = ['a&b=${secrets.KEY}', 'gone', 'a&b=${secrets.KEY}'];
    const { text } = await run(
      { connection: 'crm', query: { id: '${record.id}' }, missing: 'drop' },
      ids.map((id) => ({ id })),
      library,
    );
    expect(JSON.parse(text)).toEqual(Array(2).fill({ id: ids[0], name: ids[0] }));
    expect(seen.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill('Bearer key-1234'));
  });

  test('posts a body, fails the record for a refusal, and leaves an outage to the retry', async () => {
    const { url } = await startHttpServer(({ body }) => ({ status: JSON.parse(body).status }));
    const http = { url, body: { status: 'record.status' } };
    expect((await run(http, { status: 422 })).error).toMatchObject({
      kind: 'data',
      message: expect.stringContaining('422'),
    });
    await expect(run(http, { status: 503 })).rejects.toMatchObject({ advice: { down: true } });
  });
});
