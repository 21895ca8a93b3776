// A side-effect-free job starts before its commit completes. If the commit fails, the job must have no effect.
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { query } from '../../support/postgres.ts';

const SIDE_EFFECT_FREE = { name: 'light', read: { format: 'json' }, steps: [{ set: { seen: 'true' } }] };
const SCRIPT = { name: 'script', read: { format: 'json' }, steps: [{ script: 'return record;' }] };

async function startTestCluster(options) {
  const cluster = await startCluster(options);
  onTestFinished(() => cluster.destroy());
  await cluster.save(SIDE_EFFECT_FREE, SCRIPT);
  return cluster;
}

async function rejectJobsNamedBad({ settings, data }) {
  const isBad = `info like '%"bad"%'`;
  if (settings.database) return query(settings.database, `alter table job add check (not ${isBad})`);
  const database = new Sqlite(join(data, 'yardmaster.db'));
  database.exec(`create trigger refuse before insert on job when new.${isBad} begin select raise(abort, 'no'); end`);
  database.close();
}

/** Submits all jobs in one frame, and so in one commit. Resolves with the ids of the valid jobs. */
async function submitAroundBad(cluster) {
  await rejectJobsNamedBad(cluster);
  const client = await cluster.createClient();
  const names = ['a', 'b', 'bad', 'c', 'd'];
  const results = await Promise.allSettled(names.map((name) => client.submit('light', '{}', { name })));
  expect(results.map(({ reason }) => reason?.status)).toEqual([undefined, undefined, 422, undefined, undefined]);
  return results.flatMap(({ value }) => value?.id ?? []);
}

async function expectEndedOnce(cluster, ids) {
  await expect
    .poll(() => cluster.getStats())
    .toMatchObject({ succeeded: ids.length, queued: 0, running: 0, failed: 0 });
  const last = await cluster.run('light', '{}');
  expect((await cluster.getStats()).succeeded).toBe(ids.length + 1);
  expect((await cluster.listJobs('status=succeeded')).map(({ id }) => id).reverse()).toEqual([...ids, last.id]);
}

describe.each(DATABASES)('on %s, when a commit is refused', (database) => {
  test('the jobs that started with it end once, under the ids that were answered', async () => {
    const cluster = await startTestCluster({ database, workers: 1 });
    await expectEndedOnce(cluster, await submitAroundBad(cluster));
  });

  test('the next leader finds the jobs that were written after it', async () => {
    const cluster = await startTestCluster({ database, workers: 0 });
    const ids = await submitAroundBad(cluster);
    await cluster.controllers[0].kill();
    await Promise.all([cluster.controllers[0].start(), cluster.startNode('worker')]);
    await expectEndedOnce(cluster, ids);
  });
});

describe.runIf(DATABASES.includes('postgres'))('while a commit waits', () => {
  test.each([
    ['a light job is with a worker', 'light', 1],
    ['a job with a script is not', 'script', 0],
  ])('%s', async (_, profile, held) => {
    const cluster = await startTestCluster({ database: 'postgres', workers: 1 });
    const url = cluster.settings.database;
    const locker = new pg.Client(url);
    await locker.connect();
    await locker.query('begin; lock table job in share mode');
    let isAnswered = false;
    const running = (await cluster.createClient()).run(profile, '{}').finally(() => (isAnswered = true));

    const waiters = `select from pg_locks where not granted and relation = 'job'::regclass
      and database = (select oid from pg_database where datname = current_database())`;
    await expect.poll(async () => (await locker.query(waiters)).rowCount).toBe(1);
    const metrics = await (await cluster.fetch('/metrics')).text();
    expect(metrics).toMatch(new RegExp(`^yardmaster_assigned_jobs\\{.*\\} ${held}$`, 'm'));
    expect(isAnswered).toBe(false);
    await locker.end();
    expect((await running).status).toBe('succeeded');
  });
});
