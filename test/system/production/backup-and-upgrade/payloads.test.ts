import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { expect, onTestFinished, test } from 'vitest';
import { waitForJobCounts, createArray } from '../../../support/shared-cluster.ts';
import { startS3 } from '../../connectors/support/file-servers.ts';
import { DATABASES, SECRET, startCluster } from '../../../support/cluster.ts';
import { createEnvironment, PROGRAM } from '../../../support/node-process.ts';
import { isProgramMissing } from '../../../support/servers.ts';
import { runWithNodeSettings, SETTINGS, expectSuccess, createUnstartedCluster } from './open-work.test-support.ts';

const computeHash = (bytes) => createHash('sha256').update(bytes).digest('hex');
const getStoredHash = async (cluster, id, side) =>
  computeHash(await buffer((await cluster.fetch(`/api/jobs/${id}/${side}`)).body));

function destroyAfterTest(cluster) {
  onTestFinished(() => cluster.destroy());
  return cluster;
}

/** Takes a backup whose reader stalls while new jobs arrive and retention deletes the payloads that it must contain. */
async function backUpUnderLoad(cluster) {
  await cluster.save({ name: 'large' }, { name: 'flood' });
  const inputs = createArray(8, () => randomBytes(1_500_000));
  const ended = await Promise.all(inputs.map((input) => cluster.run('large', input)));
  const client = await cluster.createClient();
  const accepted = [];
  let isLoading = true;
  const load = (async () => {
    for (let round = 0; isLoading && round < 400; round++) {
      const bodies = [...createArray(25, (ordinal) => `${round}-${ordinal}`), 'y'.repeat(300_000)];
      accepted.push(...(await Promise.all(bodies.map((body) => client.submit('flood', body)))));
    }
  })();
  await expect.poll(() => accepted.length).toBeGreaterThan(0);

  const acceptedBefore = accepted.length;
  const env = createEnvironment({ data: cluster.data, database: cluster.settings.database, secret: SECRET });
  const backup = spawn(process.execPath, [PROGRAM, 'backup', '-'], { env, cwd: '/' });
  onTestFinished(() => void backup.kill());
  const [exit, stderr] = [once(backup, 'exit'), text(backup.stderr)];
  // Output beyond the gzip header shows that the snapshot exists. The unread pipe then blocks the backup.
  backup.stdout.on('readable', function wait() {
    backup.stdout.off('readable', wait).pause();
  });
  await expect.poll(() => backup.stdout.readableLength).toBeGreaterThan(1000);
  isLoading = false;
  await load;
  await cluster.save({ name: 'large', keep: { jobs: '1s' } });
  await cluster.api('POST', '/retention/clean');
  await waitForJobCounts(cluster, 'large', { succeeded: 0 });
  await expect.poll(async () => (await cluster.api('GET', '/retention')).cleaning).toBe(false);
  expect(backup.exitCode).toBe(null);

  const file = join(cluster.data, 'loaded.backup');
  await pipeline(backup.stdout, createWriteStream(file));
  expect([(await exit)[0], await stderr]).toEqual([0, expect.stringContaining('Backed up')]);

  return async function expectWholeIn(restored) {
    await expectSuccess(runWithNodeSettings(restored, `restore ${file}`));
    await Promise.all([restored.startNode('controller'), restored.startNode('worker')]);
    for (const [index, { id }] of ended.entries())
      for (const side of ['input', 'output'])
        expect(await getStoredHash(restored, id, side)).toBe(computeHash(inputs[index]));
    const { length } = await restored.listJobs('profile=flood');
    expect(length).toBeGreaterThanOrEqual(acceptedBefore);
    await waitForJobCounts(restored, 'flood', { succeeded: length, failed: 0, queued: 0, running: 0 });
  };
}

test.each(DATABASES)('a backup on %s holds the payloads that retention deletes while it runs', async (database) => {
  const cluster = destroyAfterTest(await startCluster({ database, workers: 1, settings: SETTINGS }));
  const expectWholeIn = await backUpUnderLoad(cluster);
  await expectWholeIn(
    destroyAfterTest(await createUnstartedCluster(DATABASES.find((other) => other !== database) ?? database)),
  );
});

test.skipIf(isProgramMissing('S3', 'weed', 'openssl'))(
  'payloads from a bucket are restored as copies, in a bucket or not',
  async () => {
    const server = await startS3();
    onTestFinished(() => server.stop());
    const objects = async (Prefix) =>
      (await server.client.listObjectsV2({ Bucket: server.options.bucket, Prefix })).KeyCount ?? 0;
    const cluster = destroyAfterTest(
      await startCluster({ workers: 1, settings: { ...SETTINGS, payloadStore: 'vault/old' } }),
    );
    await cluster.api('PUT', '/secrets/BUCKET_KEY', server.options.secretAccessKey);
    const options = { ...server.options, secretAccessKey: '${secrets.BUCKET_KEY}' };
    await cluster.api('PUT', '/connections/vault', JSON.stringify({ name: 'vault', type: 's3', options }));
    const expectWholeIn = await backUpUnderLoad(cluster);
    await cluster.workers[0].kill();
    await cluster.controllers[0].kill();
    const old = await objects('old/');

    const inBucket = destroyAfterTest(await createUnstartedCluster('sqlite', { payloadStore: 'vault/new' }));
    await expectWholeIn(inBucket);
    expect(await objects('new/')).toBeGreaterThan(8);
    await inBucket.save({ name: 'large', keep: { jobs: '1s' } }, { name: 'flood', keep: { jobs: '1s' } });
    await inBucket.api('POST', '/retention/clean');
    await expect.poll(() => objects('new/')).toBe(0);
    expect(await objects('old/')).toBe(old);

    await server.stop();
    await expectWholeIn(destroyAfterTest(await createUnstartedCluster(DATABASES.at(-1))));
  },
);

test('a payload that is gone fails a backup, which leaves no file, unless that is allowed', async () => {
  const cluster = destroyAfterTest(await startCluster({ workers: 0, settings: SETTINGS }));
  await cluster.save({ name: 'large' });
  const lost = await cluster.submit('large', 'a'.repeat(300_000));
  rmSync(join(cluster.data, 'payloads'), { recursive: true });
  const kept = await cluster.submit('large', 'b'.repeat(300_000));
  const file = join(cluster.data, 'some.backup');
  expect((await runWithNodeSettings(cluster, `backup ${file}`)).stderr).toMatch(
    `a payload of job ${lost} cannot be read`,
  );
  expect(readdirSync(cluster.data).filter((name) => name.includes('backup'))).toEqual([]);

  const { stdout } = await expectSuccess(runWithNodeSettings(cluster, `backup ${file} --allow-missing --json`));
  expect(JSON.parse(stdout).incomplete).toEqual([Number(lost)]);
  const restored = destroyAfterTest(await createUnstartedCluster('sqlite'));
  await expectSuccess(runWithNodeSettings(restored, `restore ${file}`));
  await restored.startNode('controller');
  expect(await restored.getPayload(kept, 'input')).toHaveLength(300_000);
});
