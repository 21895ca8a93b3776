import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { getLeaderWriterId, openStore } from '@yardmaster/store';
import { describe, expect, test } from 'vitest';
import { createDatabase, query } from '../../support/postgres.ts';

const SYNC = Buffer.from('S\0\0\0\x04');

/** Relays a node's bytes to the server up to the offset that `cutAt` returns. The connection then stays open. */
async function startRelay(url, cutAt) {
  const { promise: stuck, resolve } = Promise.withResolvers<void>();
  const relay = { isArmed: false, stuck, url: new URL(url) };
  const server = createServer((node) => {
    const database = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    let isCut = false;
    database.pipe(node.on('error', () => {}));
    node.on('data', (bytes) => {
      if (isCut) return;
      const end = relay.isArmed ? cutAt(bytes) : -1;
      database.write(end < 0 ? bytes : bytes.subarray(0, end));
      if ((isCut = end >= 0)) resolve();
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  relay.url.port = server.address().port;
  return relay;
}

describe
  .skipIf(!process.env.TEST_POSTGRES)
  .concurrent('on PostgreSQL, a successor gets past a leader that stopped', () => {
    test.for([
      {
        where: 'inside a transaction',
        cutAt: (bytes) => (bytes.includes('commit\0') ? 0 : -1),
        write: (store) => store.nodes.setDrain(getLeaderWriterId(1), 'worker', true),
      },
      {
        where: 'before the last bytes of a commit, which the server has carried out and still holds the locks of',
        cutAt: (bytes) => bytes.lastIndexOf(SYNC),
        write: (store) => store.database.write(getLeaderWriterId(1), 1, [['putCursor', ['orders', '1']]]),
      },
    ])('$where', async ({ cutAt, write }, { onTestFinished }) => {
      const url = await createDatabase(process.env.TEST_POSTGRES);
      const relay = await startRelay(url, cutAt);
      const open = (database) => openStore({ database, data: '', role: 'controller' });
      const [old, successor] = [await open(relay.url.href), await open(url)];
      onTestFinished(() => Promise.all([old.close(), successor.close()]));
      const lease = await old.lease.acquire(await old.lease.read(), 'old', 3000);

      relay.isArmed = true;
      const writing = write(old).catch(() => 'failed');
      await relay.stuck;
      const locks = `select from pg_locks join pg_database on oid = database
      where datname = current_database() and relation = 'writer'::regclass and mode = 'RowExclusiveLock'`;
      await expect.poll(() => query(url, locks)).toHaveLength(1);

      await expect.poll(() => successor.lease.acquire(lease, 'new', 3000)).toMatchObject({ epoch: 2 });
      expect(await writing).toBe('failed');
      expect(await successor.jobs.readCursor('orders')).toBeUndefined();
    });
  });
