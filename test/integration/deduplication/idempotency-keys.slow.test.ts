import { expect, test } from 'vitest';
import { shareCluster } from '../../support/shared-cluster.ts';

const LARGE = 'x'.repeat(300_000);

let cluster;
const tokens = {};
shareCluster({ database: 'sqlite', workers: 1 }, async (started) => {
  cluster = started;
  await cluster.save({ name: 'quotes', agent: { type: 'http', path: '/quotes' } });
  for (const name of ['north', 'south'])
    tokens[name] = (await cluster.api('POST', '/tokens', { name, role: 'submitter', profiles: ['quotes'] })).token;
});

async function post(url, caller, key, body) {
  const headers = { authorization: `Bearer ${tokens[caller]}`, 'idempotency-key': key };
  const response = await fetch(url, { method: 'POST', body, headers });
  await response.arrayBuffer();
  return response.ok ? response.headers.get('yardmaster-job') : response.status;
}

/** Each resolves with the job's id, or with the HTTP status of a rejection. */
const interfaces = {
  agent: (caller, key, body) => post(`${cluster.workers[0].url}/quotes`, caller, key, body),
  api: (caller, key, body) => post(`${cluster.url}/api/profiles/quotes/jobs`, caller, key, body),
  async client(caller, key, body) {
    const client = await cluster.createClient({ token: tokens[caller] });
    return client.run('quotes', body, { key }).then(
      ({ id }) => id,
      ({ status }) => status,
    );
  },
};

test.each(Object.keys(interfaces))(
  "through the %s, a key never yields another caller's job for other input",
  async (name) => {
    const submit = interfaces[name];
    for (const padding of ['', LARGE]) {
      const key = `${name}-${padding.length}`;
      const id = await submit('north', key, `${padding}a`);
      expect(id).toMatch(/^\d+$/);
      expect(await submit('south', key, `${padding}b`)).toBe(409);
      expect(await submit('south', key, `${padding}a`)).toBe(id);
      expect(await submit('north', key, `${padding}c`)).toBe(id);
    }
  },
);
