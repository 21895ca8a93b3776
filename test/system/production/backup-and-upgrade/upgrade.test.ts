import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { getTransportTlsOptions } from '@yardmaster/protocol/transport';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { Keyring } from '../../../../packages/node/src/security/keyring.ts';
import { migrate, migrations } from '../../../../packages/store/src/migrations/migrate.ts';
import { connectDatabase } from '../../../../packages/store/src/store.ts';
import { waitForJobCounts, waitUntil, LONG_LEASE_SETTINGS, createArray } from '../../../support/shared-cluster.ts';
import { DATABASES, SECRET, startCluster, TOKEN } from '../../../support/cluster.ts';

const createMigrationStatements = ({ int }) => [
  'alter table outcome add column region text',
  `alter table job add column weight ${int} not null default 0`,
  'alter table node add column zone text',
  `create table quota (profile text primary key, used ${int} not null)`,
];
const breaking = Object.assign(() => ['alter table pending rename column prefer to affinity'], {
  breaksOlderNodes: true,
});

/** A running cluster, and what the first node of a later release does to its database. */
async function startUpgradableCluster(dialect, options) {
  const cluster = await startCluster({ database: dialect, settings: LONG_LEASE_SETTINGS, ...options });
  onTestFinished(() => cluster.destroy());
  const database = await connectDatabase({
    database: cluster.settings.database ?? join(cluster.data, 'yardmaster.db'),
    role: 'worker',
  });
  onTestFinished(() => database.close());
  await cluster.save({ name: 'copy' });
  return { cluster, upgradeWith: (...added) => migrate(database, [...migrations, ...added]) };
}

describe.each(DATABASES)('an upgrade on %s', (dialect) => {
  test('that adds to the schema loses no job, and old nodes can start again', async () => {
    const { cluster, upgradeWith } = await startUpgradableCluster(dialect, { controllers: 2, workers: 1 });
    const client = await cluster.createClient();
    let [sent, isLoading] = [0, true];
    const load = (async () => {
      for (; isLoading && sent < 50_000; sent += 10) await Promise.all(createArray(10, () => client.run('copy', 'x')));
    })();
    await expect.poll(() => sent).toBeGreaterThan(0);

    // Retries if a table is locked, as a node does.
    await waitUntil(
      () => upgradeWith(createMigrationStatements),
      () => {},
    );
    const sentBefore = sent;
    await expect.poll(() => sent).toBeGreaterThan(sentBefore + 10);
    for (const node of [cluster.workers[0], await cluster.getLeader()]) {
      await node.stop();
      await node.start();
    }
    isLoading = false;
    await load;
    await waitForJobCounts(cluster, 'copy', { succeeded: sent, failed: 0, queued: 0 });
  });

  test('that old nodes cannot follow waits until they have stopped, and then keeps them out', async () => {
    const { cluster, upgradeWith } = await startUpgradableCluster(dialect, { workers: 0 });
    await expect(upgradeWith(createMigrationStatements, breaking)).rejects.toThrow('stop controller-1 first');
    await cluster.submit('copy', 'later', 'delay=1h');
    await cluster.controllers[0].stop();
    await upgradeWith(createMigrationStatements, breaking);
    await expect(cluster.controllers[0].start()).rejects.toThrow(/knows only \d+: upgrade this node/);
  });
});

test.skipIf(!DATABASES.includes('postgres'))('a migration gives way to a long reader, such as a backup', async () => {
  const { cluster, upgradeWith } = await startUpgradableCluster('postgres', { workers: 1 });
  const reader = new pg.Client(cluster.settings.database);
  await reader.connect();
  await reader.query('begin; select count(*) from outcome');
  await expect(upgradeWith(createMigrationStatements)).rejects.toThrow(/lock timeout/);
  expect((await cluster.run('copy', 'x')).status).toBe('succeeded');
  await reader.end();
  await upgradeWith(createMigrationStatements);
});

test('nodes and clients connect if they share a protocol version with the controller', async () => {
  const cluster = await startCluster({ workers: 0, settings: LONG_LEASE_SETTINGS });
  onTestFinished(() => cluster.destroy());
  const tls = getTransportTlsOptions(new Keyring(SECRET).getKey('link'));
  const ends = [
    `wss://127.0.0.1:${cluster.controllers[0].messagePort}`,
    `${cluster.url.replace('http', 'ws')}/api/client`,
  ];
  for (const url of ends) {
    async function getHandshakeResponse(versions) {
      const headers = { authorization: `Bearer ${TOKEN}`, 'yardmaster-messages': versions };
      const socket = new WebSocket(url, { ...tls, headers }).on('error', () => {});
      const refused = once(socket, 'unexpected-response').then(([, response]) => text(response));
      return Promise.race([once(socket, 'open').then(() => 'linked'), refused]).finally(() => socket.terminate());
    }
    expect(await getHandshakeResponse('1-99')).toBe('linked');
    expect(JSON.parse(await getHandshakeResponse('98-99'))).toEqual({
      status: 426,
      detail: expect.stringMatching(/upgrade the controllers/),
    });
  }
});
