import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { waitForLeader } from '../../support/operations.ts';
import { query, startPostgres } from '../../support/postgres.ts';
import { findFreePort } from '../../support/servers.ts';

/** Starts a cluster, with functions that stop and restore its database and run SQL directly. */
async function startTestCluster(database, options) {
  const server = database === 'postgres' ? await startPostgres() : undefined;
  if (server) onTestFinished(server.stop);
  const cluster = await startCluster({ database: server?.url ?? database, ...options });
  onTestFinished(() => cluster.destroy());
  if (server) return { cluster, away: server.crash, back: server.start, sql: (text) => query(server.url, text) };
  const file = new Sqlite(join(cluster.data, 'yardmaster.db'), { timeout: 30_000 });
  onTestFinished(() => void file.close());
  const sql = (text) => void file.exec(text);
  return { cluster, away: () => sql('begin immediate'), back: () => sql('rollback'), sql };
}

describe.each(DATABASES)('outages on %s', (database) => {
  test('/health is 500 while the database or the profile sync fails, and recovers by itself', async () => {
    const { cluster, away, back, sql } = await startTestCluster(database, { controllers: 2, workers: 1 });
    const getHealthStatuses = () => Promise.all(cluster.nodes.map((node) => node.getHealthStatus()));
    await cluster.save({ name: 'echo' });
    const pids = cluster.nodes.map(({ pid }) => pid);
    await away();
    await expect.poll(getHealthStatuses).toEqual([500, 500, 500]);
    await expect.poll(() => cluster.getLeader()).toBeUndefined();
    expect((await cluster.fetch('/api/stats')).status).toBe(503);
    await back();
    await expect.poll(getHealthStatuses).toEqual([200, 200, 200]);
    expect((await cluster.run('echo', 'x')).status).toBe('succeeded');

    await sql('alter table definition rename to hidden');
    await sql("update counter set value = value + 1 where name = 'revision'");
    await expect.poll(getHealthStatuses).toEqual([500, 500, 500]);
    const { detail } = await (await fetch(`${cluster.workers[0].url}/health`)).json();
    expect(detail).toMatch(/^cannot load the profiles/);
    // A node that joins now is unhealthy until it has loaded the profiles.
    const joining = cluster.createNode('worker');
    const started = joining.start();
    await joining.waitForOutput(/cannot load the profiles/);
    expect((await cluster.api('GET', `/nodes/${joining.name}`)).ready).toBe(false);
    await sql('alter table hidden rename to definition');
    await started;
    await expect.poll(getHealthStatuses).toEqual([200, 200, 200, 200]);
    expect((await cluster.run('echo', 'x')).status).toBe('succeeded');
    expect(cluster.nodes.slice(0, 3).map(({ pid }) => pid)).toEqual(pids);
  });

  test('calls that a backup has passed to a leader that freezes do not hang', async () => {
    const { cluster, away, back } = await startTestCluster(database, { controllers: 2, workers: 1 });
    const leader = await cluster.getLeader();
    const backup = cluster.controllers.find((node) => node !== leader);
    await cluster.save({ name: 'echo' });
    const client = await cluster.createClient({ url: backup.url });
    // These leave keep-alive connections to the leader, which the next requests reuse.
    await Promise.all([1, 2, 3].map(async () => (await cluster.fetch('/api/stats', { url: backup.url })).text()));
    // Holding SQLite's lock makes sure that the leader does not freeze with it.
    if (database === 'sqlite') await away();
    leader.signal('SIGSTOP');
    if (database === 'sqlite') await back();

    const send = () =>
      cluster.fetch('/api/profiles/echo/jobs', {
        url: backup.url,
        method: 'POST',
        body: 'x',
        headers: { 'idempotency-key': 'k' },
      });
    const [write, read, job] = await Promise.all([
      send(),
      cluster.fetch('/api/cluster', { url: backup.url }),
      client.run('echo', 'y'),
    ]);
    expect([202, 503]).toContain(write.status);
    expect(await read.json()).toMatchObject({ leader: backup.name });
    expect(job.status).toBe('succeeded');
    expect((await send()).status).toBe(202);

    leader.signal('SIGCONT');
    await expect.poll(() => leader.getHealthStatus()).toBe(200);
    await waitForLeader(cluster, backup);
    await expect.poll(() => cluster.getStats()).toMatchObject({ succeeded: 2, queued: 0, running: 0 });
  });
});

test('a controller that starts removes the leader file of its last run, even while the database is unavailable', async () => {
  const cluster = await startCluster({ controllers: 0, workers: 0 });
  onTestFinished(() => cluster.destroy());
  const leaderFile = join(cluster.data, 'leader');
  mkdirSync(cluster.data, { recursive: true });
  writeFileSync(leaderFile, 'stale');
  const controller = cluster.createNode('controller', {
    leaderFile,
    database: `postgres://yard@127.0.0.1:${await findFreePort()}/none`,
  });
  controller.start().catch(() => {});
  await controller.waitForOutput(/still trying/);
  expect(existsSync(leaderFile)).toBe(false);
});
