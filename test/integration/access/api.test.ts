import { request } from 'node:http';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, PASSWORD, startCluster } from '../../support/cluster.ts';

const ROLES = ['viewer', 'submitter', 'operator', 'admin'];

/** Duplicates the route table, to detect mistakes in it. Unlisted routes require the admin role. */
const ALLOWED_ROLES = {
  'viewer submitter operator admin': [/^\w+ \/(session(\/password)?|openapi\.json)$/, /^get \/jobs\/\{id\}$/],
  'submitter operator admin': [/^post \/profiles\/\{name\}\/jobs$/],
  'viewer operator admin': [
    /^get \/(retention|incidents)$/,
    /^get \/(jobs|stats|overview|series|events|nodes|profiles|tables|modules|connections|authoring\/schema)$/,
    /^get \/(jobs\/\{id\}\/chain|(nodes|profiles)\/\{name\}|cluster(\/restart)?)$/,
    /^get \/(keys|waits|switches|duplicates|intake)$/,
  ],
  'operator admin': [
    /^\w+ \/unresolved/,
    /^get \/cluster\/(commands|runs)/,
    /^post \/(jobs\/\{id\}\/dismiss|retention\/clean)$/,
    /^\w+ \/(tasks|messages|keys\/|waits\/|jobs\/\{id\}\/chain\/cancel)/,
    /^\w+ \/state/,
    /^get \/counters$/,
    /^\w+ \/(jobs\/\{id\}\/(input|output|retry|cancel|replay)|bulk|nodes\/\{name\}\/(drain|resume))/,
    /^get \/(profiles|tables|modules|connections)\/\{name\}/,
  ],
};

describe('access to the API', () => {
  let cluster, leader, backup, failed, succeeded;
  const tokens = {};
  const fetchAsRole = (role, path, { headers, ...options } = {}) =>
    cluster.fetch(`/api${path}`, {
      url: backup.url,
      ...options,
      headers: { authorization: `Bearer ${tokens[role]}`, ...headers },
    });

  async function logIn(user, password, headers = {}) {
    const response = await fetch(`${backup.url}/api/session`, {
      method: 'POST',
      body: JSON.stringify({ user, password }),
      headers,
    });
    const setCookie = response.headers.get('set-cookie') ?? '';
    const { csrfToken } = await response.json();
    const call = (method, path, { body, ...more } = {}) =>
      fetch(`${backup.url}/api${path}`, {
        method,
        ...(body && { body: JSON.stringify(body) }),
        headers: { cookie: setCookie.split(';')[0], 'x-csrf-token': csrfToken, ...more },
      }).then(({ status }) => status);
    return { response, setCookie, call };
  }

  beforeAll(async () => {
    cluster = await startCluster({ database: DATABASES.at(-1), controllers: 2, workers: 1 });
    leader = await cluster.getLeader();
    backup = cluster.controllers.find((node) => node !== leader);
    const script =
      'log("saw " + record.card); if (record.bad) throw new Error("refused " + record.card); return record';
    await cluster.save(
      {
        name: 'orders',
        steps: [{ script }],
        responses: [{ type: 'file', directory: 'out', name: '${job.id}-4111.json' }],
      },
      { name: 'other' },
      { name: 'web', agent: { type: 'http', path: '/web' } },
    );
    for (const role of ROLES) {
      const profiles = role === 'submitter' ? ['orders', 'web'] : [];
      tokens[role] = (await cluster.api('POST', '/tokens', { name: `a-${role}`, role, profiles })).token;
    }
    await cluster.api('PUT', '/state/last', '1');
    failed = await cluster.run('orders', { card: '4111-1111', bad: true }, 'card=4111');
    succeeded = await cluster.run('orders', { card: '4111-2222' });
  });
  afterAll(() => cluster?.destroy());

  test('each route admits exactly its roles, and its response matches its schema', async () => {
    const { paths } = await cluster.api('GET', '/openapi.json');
    const ajv = new Ajv2020({ strict: false, validateFormats: false });
    const validated: string[] = [];
    for (const [template, operations] of Object.entries(paths)) {
      for (const [method, operation] of Object.entries(operations)) {
        const title = `${method} ${template.slice('/api'.length)}`;
        if (/^(post \/session|\w+ \/session\/oidc(\/finish)?)$/.test(title)) continue;
        const expected =
          Object.keys(ALLOWED_ROLES).find((roles) => ALLOWED_ROLES[roles].some((pattern) => pattern.test(title))) ??
          'admin';
        const isHarmless = method === 'get' || title.endsWith('/jobs');
        const values = { id: succeeded.id, key: 'last', name: 'orders', version: 1 };
        // A write request passes authorization, and then fails query validation.
        const path =
          template.slice('/api'.length).replace(/\{(\w+)\}/g, (_, key) => values[key]) +
          (isHarmless ? '' : '?unknown=1');
        const admitted: string[] = [];
        for (const role of ['nobody', ...ROLES]) {
          const response = await fetchAsRole(role, path, { method: method.toUpperCase() });
          const text = await response.text();
          if (response.status !== (role === 'nobody' ? 401 : 403)) admitted.push(role);
          expect(response.status, `${title}: ${text}`).toBeLessThan(500);
          const schema = operation.responses[response.status]?.content?.['application/json']?.schema;
          if (!schema) continue;
          expect(ajv.validate(schema, JSON.parse(text)) || ajv.errorsText(), title).toBe(true);
          validated.push(title);
        }
        expect(admitted.join(' '), title).toBe(expected);
        expect(operation['x-roles'].join(' '), title).toBe(expected);
      }
    }
    expect(new Set(validated).size).toBeGreaterThan(25);
  });

  test('a viewer cannot read job data, not even through search', async () => {
    const paths = [
      '/jobs',
      '/overview',
      ...[failed, succeeded].flatMap(({ id }) => [`/jobs/${id}`, `/jobs/${id}/chain`]),
    ];
    const listVisibleItems = async (role, list) =>
      (await Promise.all(list.map(async (path) => (await fetchAsRole(role, path)).text()))).join();
    for (const part of ['refused 4111-1111', 'saw 4111-2222', '-4111.json', '"card":"4111"']) {
      expect(await listVisibleItems('operator', paths)).toContain(part);
    }
    expect(await listVisibleItems('viewer', [...paths, '/profiles/orders'])).not.toMatch(/\b4111\b/);
    expect(JSON.parse(await listVisibleItems('operator', ['/jobs?q=4111-'])).items).toHaveLength(2);
    expect(JSON.parse(await listVisibleItems('viewer', ['/jobs?q=4111-'])).items).toEqual([]);
  });

  test('a submitter reaches only its own profiles', async () => {
    expect((await fetchAsRole('submitter', '/profiles/other/jobs', { method: 'POST', body: 'x' })).status).toBe(403);
    expect((await fetchAsRole('submitter', `/jobs/${await cluster.submit('other', 'x')}`)).status).toBe(404);
  });

  test('a revoked token is rejected immediately, also by a worker that has cached it', async () => {
    const { token } = await cluster.api('POST', '/tokens', { name: 'brief', role: 'submitter', profiles: ['web'] });
    const call = () =>
      cluster.fetch('/web', {
        url: cluster.workers[0].url,
        method: 'POST',
        body: 'x',
        headers: { authorization: `Bearer ${token}` },
      });
    expect((await call()).status).toBe(200);
    await cluster.api('DELETE', '/tokens/brief');
    expect((await call()).status).toBe(401);
  });

  test('a session changes something only from its own origin and with its CSRF token', async () => {
    const { setCookie, call } = await logIn('admin', PASSWORD, { origin: backup.url });
    expect(setCookie).toMatch(/Path=\/api;.*HttpOnly; SameSite=Strict/);
    const path = '/profiles/other/enable';
    expect(await call('POST', path, { origin: backup.url })).toBe(200);
    expect(await call('POST', path, { 'x-csrf-token': '' })).toBe(403);
    expect(await call('POST', path, { origin: cluster.workers[0].url })).toBe(403);
    expect(await call('POST', path, { 'sec-fetch-site': 'same-site' })).toBe(403);
    expect((await logIn('admin', PASSWORD, { origin: 'https://elsewhere.example' })).response.status).toBe(403);
    expect(await call('DELETE', '/session')).toBe(204);
    expect(await call('GET', '/session')).toBe(401);
  });

  test('a new role applies immediately, and a new password ends the session', async () => {
    await cluster.api('POST', '/users', { name: 'night-shift', password: 'first password', role: 'operator' });
    const { call } = await logIn('night-shift', 'first password');
    expect(await call('GET', '/bulk')).toBe(200);
    await cluster.api('PATCH', '/users/night-shift', { role: 'viewer' });
    expect(await call('GET', '/bulk')).toBe(403);
    expect(
      await call('POST', '/session/password', { body: { current: 'first password', password: 'second password' } }),
    ).toBe(204);
    expect(await call('GET', '/stats')).toBe(200);
    await cluster.api('PATCH', '/users/night-shift', { password: 'third password' });
    expect(await call('GET', '/stats')).toBe(401);
  });

  test("wrong passwords are throttled by the caller's own address, whichever controller it calls", async () => {
    const logInWithAddress = (localAddress, node) =>
      new Promise((resolve, reject) =>
        request(`${node.url}/api/session`, { method: 'POST', localAddress }, (response) =>
          resolve(response.resume().statusCode),
        )
          .on('error', reject)
          .end('{"user":"typo-or-password","password":"x"}'),
      );
    const statuses = await Promise.all(
      Array.from({ length: 12 }, (_, index) => logInWithAddress('127.0.0.1', index % 2 ? leader : backup)),
    );
    expect(statuses.filter((status) => status === 429)).toHaveLength(2);
    if (process.platform === 'linux') expect(await logInWithAddress('127.0.0.2', backup)).toBe(401);
    expect((await cluster.api('GET', '/audit?action=session.refuse')).items[0]).toMatchObject({ actor: '(unknown)' });
  });

  test('the audit log has changes and payload views, and no secret is exposed', async () => {
    await cluster.api('PUT', '/secrets/erp', 'very-secret-value');
    await (await fetchAsRole('operator', `/jobs/${failed.id}/input`)).text();
    expect((await cluster.api('GET', '/audit?limit=2')).items).toMatchObject([
      { actor: 'token:a-operator', action: 'payload.view', subject: failed.id, address: '127.0.0.1' },
      { actor: 'token:admin', action: 'secret.save', subject: 'erp' },
    ]);
    const source =
      'steps:\n  - map: { value: "1" }\nwrite: { format: json }\nagent: { type: http, path: /x, reply: { body: "${secrets.erp}" } }';
    const answers = await Promise.all([
      ...['/secrets', '/secrets/erp', '/secrets/erp/versions', '/audit'].map((path) => fetchAsRole('admin', path)),
      fetchAsRole('admin', '/authoring/preview', { method: 'POST', body: { source, sample: { text: '{}' } } }),
    ]);
    for (const answer of answers) expect(await answer.text()).not.toContain('very-secret-value');
  });

  test('pages come with a strict content security policy, and a session outlasts a failover', async () => {
    const page = await fetch(`${backup.url}/jobs/${failed.id}.1`);
    expect(page.headers.get('content-security-policy')).toMatch(/default-src 'none';script-src 'self';/);
    const { call } = await logIn('admin', PASSWORD);
    await leader.kill();
    await expect.poll(() => backup.getHealthStatus('/health/leader')).toBe(200);
    expect(await call('POST', '/profiles/other/disable')).toBe(200);
  });
});
