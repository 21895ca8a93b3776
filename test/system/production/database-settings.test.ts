import { chmodSync, chownSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createDirectoryWithFiles, runYardmaster } from '../../support/command.ts';
import { DATABASES, SECRET, startCluster } from '../../support/cluster.ts';
import { createEnvironment } from '../../support/node-process.ts';
import { startPostgres, UNUSUAL_SETTINGS } from '../../support/postgres.ts';
import { createCertificate, isRoot, createTempDirectory, unprivileged } from '../../support/servers.ts';

describe.runIf(DATABASES.includes('postgres'))(
  'a cluster database with a private authority and unusual defaults',
  () => {
    let server: Awaited<ReturnType<typeof startPostgres>>;
    let directory: ReturnType<typeof createTempDirectory>;
    let verifiedUrl: string;

    beforeAll(async () => {
      directory = createTempDirectory();
      const { keyFile, certFile } = createCertificate(directory.path);
      chmodSync(keyFile, 0o600);
      if (isRoot) chownSync(keyFile, unprivileged.uid!, unprivileged.gid!);
      server = await startPostgres({
        ...UNUSUAL_SETTINGS,
        standard_conforming_strings: 'off',
        default_transaction_isolation: 'repeatable read',
        ssl: 'on',
        ssl_key_file: keyFile,
        ssl_cert_file: certFile,
      });
      verifiedUrl = `${server.url}?sslmode=require&sslrootcert=${certFile}`;
    });
    afterAll(() => server.stop().then(directory.remove));

    const runCommand = async (command: string, database: string) =>
      runYardmaster(await createDirectoryWithFiles({}), command, {
        env: createEnvironment({ database, secret: SECRET, httpPort: 0, messagePort: 0, minFreeDisk: 1 }),
      });
    const getFinding = async (database: string) =>
      JSON.parse((await runCommand('doctor --json', database)).stdout).findings.find(
        ({ check }) => check === 'database',
      );

    test('doctor and a node name the remedy', async () => {
      for (const query of ['sslmode=require', 'ssl-mode=REQUIRED'])
        expect((await getFinding(`${server.url}?${query}`)).fix).toMatch(/not trusted.*sslrootcert=PATH/);
      expect(await getFinding(`${server.url}?sslmod=require`)).toMatchObject({
        status: 'problem',
        message: expect.stringContaining('"sslmod"'),
      });
      expect((await getFinding(`${server.url}?sslrootcert=${directory.path}/absent.pem`)).fix).toContain('readable');
      expect((await getFinding(verifiedUrl)).status).toBe('ok');
      const { code, stdout, stderr } = await runCommand('controller', `${server.url}?sslmode=require`);
      expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('sslrootcert=PATH')]);
    });

    test('a cluster keeps bytes exactly, searches, and is backed up', async () => {
      const cluster = await startCluster({ database: verifiedUrl, workers: 1 });
      onTestFinished(() => cluster.destroy());
      await cluster.save({ name: 'orders', read: { format: 'json' } });
      const bodies = Array.from({ length: 30 }, (_, id) => JSON.stringify({ id, text: '\\001 € "' }));
      const jobs = await Promise.all(bodies.map((body, id) => cluster.run('orders', body, `name=größe-${id}.json`)));
      expect(await Promise.all(jobs.map(({ id }) => cluster.getPayload(id, 'input')))).toEqual(bodies);
      expect(await cluster.listJobs('status=succeeded&q=größe-7')).toMatchObject([{ id: jobs[7].id }]);
      expect((await runCommand('backup cluster.backup', verifiedUrl)).code).toBe(0);
    });
  },
);
