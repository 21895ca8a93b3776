import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../../support/cluster.ts';
import { runWithNodeSettings, SETTINGS, expectSuccess, createUnstartedCluster } from './open-work.test-support.ts';

test('a backup in the middle of a rotation names the old secret, and its restore can finish the rotation', async () => {
  const generated = { secret: undefined };
  const source = await startCluster({ database: 'sqlite', workers: 0, settings: { ...SETTINGS, ...generated } });
  onTestFinished(() => source.destroy());
  await source.api('PUT', '/secrets/partner', 'key-4711');
  const [file, secretFile] = [join(source.data, 'midway.backup'), join(source.data, 'secret')];
  renameSync(secretFile, `${secretFile}.old`);
  await source.controllers[0].stop();
  await source.controllers[0].start();
  const { stderr } = await expectSuccess(runWithNodeSettings(source, `backup ${file}`, generated));
  expect(stderr).toContain(`Keep a copy of ${secretFile}.old apart`);

  const [secret, oldSecret] = [secretFile, `${secretFile}.old`].map((path) => readFileSync(path, 'utf8').trim());
  const cluster = await createUnstartedCluster('sqlite');
  onTestFinished(() => cluster.destroy());
  expect((await runWithNodeSettings(cluster, `restore ${file}`, { secret })).stderr).toMatch(/does not fit/);
  const restored = await expectSuccess(runWithNodeSettings(cluster, `restore ${file}`, { secret, oldSecret }));
  expect(restored.stdout).toContain('with both secrets');
  await cluster.startNode('controller', { secret, oldSecret });
  await cluster.api('POST', '/cluster/rotate-secret');
  const { url } = await cluster.startNode('worker', { secret });
  await cluster.save({ name: 'hook', agent: { type: 'http', path: '/hook', reply: { body: '${secrets.partner}' } } });
  expect(await (await cluster.fetch('/hook', { url, method: 'POST', body: 'x' })).text()).toBe('key-4711');

  const after = await expectSuccess(runWithNodeSettings(cluster, `backup ${file} --replace`, { secret, oldSecret }));
  expect(after.stderr).not.toContain('old cluster secret');
  await expectSuccess(runWithNodeSettings(cluster, `restore ${file} --check`, { secret }));
});

test('a restore into a mistyped or another database does not change the payloads in the data directory', async () => {
  const cluster = await startCluster({ database: 'sqlite', workers: 0, settings: SETTINGS });
  onTestFinished(() => cluster.destroy());
  const [file, other] = [join(cluster.data, 'early.backup'), join(cluster.data, 'trial.db')];
  await cluster.save({ name: 'copy' });
  await expectSuccess(runWithNodeSettings(cluster, `backup ${file}`));
  await cluster.submit('copy', 'x'.repeat(300_000));
  const restore = (database) => runWithNodeSettings(cluster, `restore ${file} --replace`, { database });

  const { code, stderr } = await restore('postgress://yard:hunter2@127.0.0.1/yard');
  expect([code, /must be a postgres:\/\/ URL/.test(stderr), stderr.includes('hunter2')]).toEqual([1, true, false]);
  expect((await restore(other)).stderr).toMatch(/a directory of its own/);
  expect(existsSync(other)).toBe(false);

  // As if the cluster kept its database elsewhere.
  await cluster.controllers[0].stop();
  rmSync(join(cluster.data, 'yardmaster.db'));
  await expectSuccess(restore(other));
  expect(readdirSync(join(cluster.data, 'payloads'))).toHaveLength(1);
});
