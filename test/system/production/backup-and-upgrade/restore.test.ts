import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, SECRET, startCluster } from '../../../support/cluster.ts';
import { query } from '../../../support/postgres.ts';
import { createTempDirectory } from '../../../support/servers.ts';
import {
  runWithNodeSettings,
  finishOpenWork,
  createOpenWork,
  SETTINGS,
  expectSuccess,
  createUnstartedCluster,
} from './open-work.test-support.ts';

const OTHER_SECRET = 'another-cluster-secret-0123456789abcdef';

async function createTargetCluster(dialect) {
  const cluster = await createUnstartedCluster(dialect);
  onTestFinished(() => cluster.destroy());
  return cluster;
}

async function isUntouched({ data, settings: { database } }) {
  if (database) return (await query(database, "select 1 from pg_tables where schemaname = 'public'")).length === 0;
  return !existsSync(data) || readdirSync(data).length === 0;
}

describe.each(DATABASES)('a backup of a running cluster on %s', (from) => {
  const directory = createTempDirectory();
  const file = join(directory.path, 'monday.backup');
  let source, ids, lastOldId;
  beforeAll(async () => {
    source = await startCluster({ database: from, workers: 1, settings: SETTINGS });
    ids = await createOpenWork(source);
    await expectSuccess(runWithNodeSettings(source, `backup ${file}`));
    const client = await source.createClient();
    const later = await Promise.all(Array.from({ length: 300 }, () => client.submit('copy', 'after the backup')));
    lastOldId = Math.max(...later.map((job) => Number(job.id)));
  }, 120_000);
  afterAll(() => source?.destroy().then(directory.remove));

  test.each(DATABASES)('is restored into %s, where all open work ends and no id is used again', async (to) => {
    const cluster = await createTargetCluster(to);
    await expectSuccess(runWithNodeSettings(cluster, `restore ${file}`));
    const { id } = await finishOpenWork(cluster, ids);
    expect(Number(id)).toBeGreaterThan(lastOldId);
    expect((await cluster.api('GET', '/nodes')).items.map(({ name }) => name)).toEqual([
      'another-worker',
      'controller-1',
    ]);
  });

  test('is private, shows no secret, and is not overwritten by accident', async () => {
    expect(statSync(file).mode & 0o777).toBe(0o600);
    const plain = gunzipSync(readFileSync(file));
    expect(plain.includes('queued 19')).toBe(true);
    expect([plain.includes('Kestrel'), plain.includes(SECRET)]).toEqual([false, false]);
    expect(await runWithNodeSettings(source, `backup ${file}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/exists/),
    });
  });

  test('replaces a cluster only with --replace, and only once that has stopped', async () => {
    expect((await runWithNodeSettings(source, `restore ${file} --replace`)).stderr).toMatch(
      /stop controller-1, worker-1 first/,
    );
    const cluster = await createTargetCluster(from);
    const controller = await cluster.startNode('controller');
    await cluster.save({ name: 'only-here' });
    await cluster.submit('only-here', 'x'.repeat(300_000));
    await controller.stop();
    expect(await runWithNodeSettings(cluster, `restore ${file}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/--replace/),
    });

    // A complete file, so that the restore starts, but with rows that fail late.
    const plain = gunzipSync(readFileSync(file));
    plain.write('ended_xx', plain.lastIndexOf('ended_by'));
    writeFileSync(`${file}.unfit`, gzipSync(plain));
    expect((await runWithNodeSettings(cluster, `restore ${file}.unfit --replace`)).stderr).toMatch(
      /nothing was restored.*table wait/,
    );
    await controller.start();
    const [kept] = await cluster.listJobs();
    expect((await cluster.getPayload(kept.id, 'input')).length).toBe(300_000);
    await controller.stop();

    await expectSuccess(runWithNodeSettings(cluster, `restore ${file} --replace`));
    await controller.start();
    expect(await cluster.listJobs('profile=only-here')).toEqual([]);
    expect(await cluster.getJob(ids.ended)).toMatchObject({ status: 'succeeded' });
    if (from === 'sqlite') expect(readdirSync(join(cluster.data, 'payloads'))).toHaveLength(2);
  });

  if (from !== DATABASES.at(-1)) return;

  test('is refused before anything changes if it is cut off, damaged, foreign or too new', async () => {
    const cluster = await createTargetCluster(from);
    const whole = readFileSync(file);
    const flipped = Buffer.from(whole);
    flipped[whole.length - 6] ^= 1;
    const plain = gunzipSync(whole);
    const cases = [
      [whole.subarray(0, whole.length - 1), /is cut off/],
      [gzipSync(plain.subarray(0, -14)), /is cut off/],
      [flipped, /is damaged/],
      [Buffer.from('name,qty\n'), /is not a Yardmaster backup/],
      [gzipSync(Buffer.concat([Buffer.from('yardmaster backup 002\n'), plain.subarray(22)])), /newer release/],
    ] as const;
    for (const [bytes, message] of cases) {
      writeFileSync(`${file}.bad`, bytes);
      expect(await runWithNodeSettings(cluster, `restore ${file}.bad`)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(message),
      });
    }
    expect(await isUntouched(cluster)).toBe(true);
  });

  test('says when the secret does not fit, and can do without the stored secrets', async () => {
    const cluster = await createTargetCluster('sqlite');
    const restore = (flags, secret) => runWithNodeSettings(cluster, `restore ${file}${flags}`, { secret });
    expect((await restore('', OTHER_SECRET)).stderr).toMatch(/secret in YARDMASTER_SECRET does not fit/);
    expect((await restore('', undefined)).stderr).toMatch(/no cluster secret is set/);
    expect(JSON.parse((await restore(' --check --json', SECRET)).stdout)).toMatchObject({ secretFits: true, jobs: 32 });
    await expectSuccess(
      runWithNodeSettings(cluster, `restore ${file} --check`, { secret: OTHER_SECRET, oldSecret: SECRET }),
    );
    expect(await isUntouched(cluster)).toBe(true);

    expect((await restore(' --without-secrets', OTHER_SECRET)).stderr).toContain('PARTNER, PARTNER_KEY');
    await cluster.startNode('controller', { secret: OTHER_SECRET });
    expect((await cluster.api('GET', '/secrets')).items).toEqual([]);
    expect(await cluster.getPayload(ids.queued[3], 'input')).toBe('queued 3');
  });

  test('replaces a corrupt SQLite file', async () => {
    const cluster = await createTargetCluster('sqlite');
    await cluster.putFile('../yardmaster.db', 'what a broken disk left'.repeat(500));
    expect((await runWithNodeSettings(cluster, `restore ${file}`)).stderr).toMatch(/is damaged.*--replace/);
    await expectSuccess(runWithNodeSettings(cluster, `restore ${file} --replace`));
    await cluster.startNode('controller');
    expect(await cluster.getJob(ids.ended)).toMatchObject({ status: 'succeeded' });
  });
});
