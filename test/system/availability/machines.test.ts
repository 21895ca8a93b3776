import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { createUnjoinedWorker } from '../../support/operations.ts';
import { query, startPostgres } from '../../support/postgres.ts';
import { isRoot, isProgramMissing } from '../../support/servers.ts';

// From the address range reserved for tests, on a veth pair that leads only to the namespace.
const NET = `198.18.${process.pid % 250}`;
const [NEAR, FAR] = [`${NET}.1`, `${NET}.2`];
const NAMESPACE = `yard${process.pid}`;
const runIp = (command) => execFileSync('ip', command.split(' '));
const NAMESPACE_PREFIX = [
  'ip',
  'netns',
  'exec',
  NAMESPACE,
  'unshare',
  '--uts',
  'sh',
  '-c',
  'hostname far && exec "$@"',
  'sh',
];

describe.skipIf(!isRoot || !DATABASES.includes('postgres') || isProgramMissing('Two machines', 'ip', 'unshare'))(
  'two machines',
  () => {
    beforeAll(() => {
      runIp(`netns add ${NAMESPACE}`);
      runIp(`link add ${NAMESPACE} type veth peer name cable netns ${NAMESPACE}`);
      runIp(`addr add ${NEAR}/30 dev ${NAMESPACE}`);
      runIp(`link set ${NAMESPACE} up`);
      runIp(`-n ${NAMESPACE} addr add ${FAR}/30 dev cable`);
      for (const device of ['cable', 'lo']) runIp(`-n ${NAMESPACE} link set ${device} up`);
    });
    afterAll(() => void runIp(`netns del ${NAMESPACE}`));

    async function startTestCluster(options) {
      const cluster = await startCluster({ workers: 0, ...options, settings: { host: NEAR, ...options.settings } });
      onTestFinished(() => cluster.destroy());
      return cluster;
    }

    test('a worker finds the cluster by multicast, reaches a database that is "127.0.0.1", and outlasts a failover', async () => {
      const server = await startPostgres({ listen_addresses: `127.0.0.1,${NEAR}` });
      onTestFinished(server.stop);
      appendFileSync(join(server.data, 'pg_hba.conf'), `host all all ${FAR}/32 trust\n`);
      await query(server.url, 'select pg_reload_conf()');
      const settings = { multicast: 'true', multicastInterface: NEAR, allowAddresses: `${NET}.0/30` };
      const cluster = await startTestCluster({ database: server.url, controllers: 2, settings });
      await cluster.save({ name: 'echo' });
      const leader = await cluster.getLeader();

      const found = await createUnjoinedWorker(
        cluster,
        'found',
        { multicast: 'true', multicastInterface: FAR },
        NAMESPACE_PREFIX,
      ).start();
      expect(await cluster.run('echo', 'x')).toMatchObject({ status: 'succeeded', node: 'found' });
      await found.stop();

      const named = await createUnjoinedWorker(
        cluster,
        'named',
        { join: `${NEAR}:${leader.messagePort}` },
        NAMESPACE_PREFIX,
      ).start();
      expect(await cluster.api('GET', '/nodes/named')).toMatchObject({
        machine: 'far',
        url: expect.stringContaining('127.0.0.1'),
      });
      await leader.kill();
      expect(await cluster.run('echo', 'x')).toMatchObject({ status: 'succeeded', node: 'named' });
      // Its loopback address refuses connections on the leader's machine, which does not indicate that it is down.
      const { items } = await cluster.api('GET', '/events');
      expect(items.filter(({ node, message }) => node === 'named' && message.includes('process has ended'))).toEqual(
        [],
      );

      await named.stop();
      await named.start();
      expect(await cluster.run('echo', 'x')).toMatchObject({ status: 'succeeded', node: 'named' });
    });

    test('SQLite refuses a worker of another machine, and points to PostgreSQL', async () => {
      const cluster = await startTestCluster({});
      const worker = createUnjoinedWorker(
        cluster,
        'far',
        { join: `${NEAR}:${cluster.controllers[0].messagePort}` },
        NAMESPACE_PREFIX,
      );
      await expect(worker.start()).rejects.toThrow(/SQLite serves one machine only.*PostgreSQL/);
    });

    test('the allow list keeps out an address, and ends a node that was there before the leader', async () => {
      const cluster = await startTestCluster({ controllers: 0 });
      const early = await cluster.startNode('worker', { name: 'early' });
      const controller = await cluster.startNode('controller', { allowAddresses: NEAR, allowNames: 'worker-*' });
      expect(await early.exited).toBe(1);
      expect(early.output).toContain('the leader refuses this node: the name "early"');
      const worker = createUnjoinedWorker(
        cluster,
        'worker-far',
        { join: `${NEAR}:${controller.messagePort}` },
        NAMESPACE_PREFIX,
      );
      await expect(worker.start()).rejects.toThrow(`the address ${FAR} is not in the controller's allowAddresses`);
    });
  },
);
