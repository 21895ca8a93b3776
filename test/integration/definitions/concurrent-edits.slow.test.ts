import { describe, expect, test } from 'vitest';
import { shareCluster } from '../../support/shared-cluster.ts';
import { DATABASES, PASSWORD, type Cluster } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';

const ROUND_COUNT = 6;

describe('concurrent edits', () => {
  let cluster: Cluster;
  shareCluster({ database: DATABASES.at(-1), controllers: 2, workers: 1 }, (started) => (cluster = started));

  async function getStatus(method: string, path: string, body?: unknown, headers?: object) {
    const response = await cluster.fetch(`/api${path}`, { method, body, headers });
    await response.arrayBuffer();
    return response.status;
  }

  test('a write to a long state value fails if a script has changed it since its revision', async () => {
    await cluster.save({ name: 'writer', steps: [{ script: "await state.set('long', 'b'.repeat(50000));" }] });
    const { revision } = await cluster.api('PUT', '/state/long', JSON.stringify('a'.repeat(50_000)));
    expect(await cluster.api('GET', '/state/long')).toMatchObject({ revision });
    await cluster.run('writer', {});
    const stale = { 'if-match': `"${revision}"` };
    expect(await getStatus('PUT', '/state/long', '1', stale)).toBe(412);
    expect(await getStatus('DELETE', '/state/long', undefined, stale)).toBe(412);
    expect(await getStatus('PUT', '/state/long?expected=', '1')).toBe(400);
    expect((await runCli(cluster, `state set long 1 --if-revision ${revision}`)).stderr).toContain('has changed');

    const [current] = (await cluster.api('GET', '/state?prefix=long')).items;
    expect(current.json).toMatch(/^"b{50000}"$/);
    const headers = { 'if-match': `"${current.revision}"` };
    const statuses = await Promise.all(['1', '2'].map((value) => getStatus('PUT', '/state/long', value, headers)));
    expect(statuses.sort((a, b) => a - b)).toEqual([200, 412]);
  });

  test('a rollback never replaces a version that it has not read', async () => {
    for (let round = 0; round < ROUND_COUNT; round++) {
      const path = `/tables/rates-${round}`;
      for (const rate of [1, 2]) await cluster.api('PUT', path, `code,rate\nEUR,${rate}\n`);
      await Promise.all([getStatus('PUT', path, 'code,rate\nEUR,3\n'), getStatus('POST', `${path}/rollback`, {})]);
      const { items } = await cluster.api('GET', `${path}/versions`);
      const rates = items.map(({ source }) => /\d/.exec(source)![0]).reverse();
      // The rollback was refused, came first, or undid the save. "1231" skips a version.
      expect(['123', '1213', '1232']).toContain(rates.join(''));
    }
    const { code, stderr } = await runCli(cluster, 'tables rollback rates-0 1 --if-version 2');
    expect([code, stderr]).toEqual([1, expect.stringContaining('in the meantime')]);
  });

  test('a table is not deleted while a profile that uses it is saved', async () => {
    for (let round = 0; round < ROUND_COUNT; round++) {
      const name = `codes-${round}`;
      await cluster.api('PUT', `/tables/${name}`, 'code,name\nDE,Germany\n');
      const profile = JSON.stringify({ name, steps: [{ set: { name: `lookup('${name}', record.code)` } }] });
      const statuses = await Promise.all([
        getStatus('PUT', `/profiles/${name}`, profile),
        getStatus('DELETE', `/tables/${name}`),
      ]);
      expect(['201,409', '422,204']).toContain(statuses.join());
    }
  });

  test('of two profiles that are saved concurrently with one HTTP path, one is refused', async () => {
    const statuses = await Promise.all(
      ['first', 'second'].map((name) =>
        getStatus('PUT', `/profiles/${name}`, JSON.stringify({ name, agent: { type: 'http', path: '/orders' } })),
      ),
    );
    expect(statuses.sort((a, b) => a - b)).toEqual([201, 409]);
  });

  test("a change of a user's profiles does not restore a revoked role", async () => {
    await cluster.api('POST', '/users', { name: 'shop', password: PASSWORD, role: 'submitter', profiles: ['a'] });
    // Hashing the password delays the first commit.
    await Promise.all([
      getStatus('PATCH', '/users/shop', { profiles: ['a', 'b'], password: PASSWORD }),
      getStatus('PATCH', '/users/shop', { role: 'viewer' }).then(
        async (status) => status === 412 && getStatus('PATCH', '/users/shop', { role: 'viewer' }),
      ),
    ]);
    const expected = { role: 'submitter', profiles: ['a'] };
    expect(await getStatus('PATCH', '/users/shop', { role: 'admin', expected })).toBe(412);
    expect((await cluster.api('GET', '/users')).items).toContainEqual(
      expect.objectContaining({ name: 'shop', role: 'viewer' }),
    );
  });

  test('with every controller drained, the leader stays healthy so that it can be resumed', async () => {
    const getHealth = () => Promise.all(cluster.controllers.map((node) => node.getHealthStatus()));
    const [first, second] = cluster.controllers;
    await cluster.api('POST', `/nodes/${first.name}/drain`);
    await expect.poll(async () => (await cluster.getLeader())?.name).toBe(second.name);
    await cluster.api('POST', `/nodes/${second.name}/drain`);
    expect(await getHealth()).toEqual([503, 200]);

    await cluster.api('POST', `/nodes/${first.name}/resume`);
    await expect.poll(getHealth).toEqual([200, 503]);
    await first.kill();
    await expect.poll(() => second.getHealthStatus()).toBe(200);
  });
});
