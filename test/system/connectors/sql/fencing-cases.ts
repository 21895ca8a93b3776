import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MemoryDeliveryHost } from '../../../../packages/connectors/src/memory.test-support.ts';
import { startCluster } from '../../../support/cluster.ts';
import { freezeNode } from '../../../support/freeze.ts';
import { listenOnLoopback } from '../../../support/loopback.ts';
import type { SqlFixture } from './sql-fixture.ts';

/** Longer than the idle timeout before COMMIT. */
const STALL_MS = 3000;
const POLL_OPTIONS = { timeout: 30_000, interval: 100 };

const blockEventLoop = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

export function defineFencingCases(fixture: SqlFixture) {
  const { queryValues } = fixture;
  const createTable = () => fixture.createTable('id integer primary key, qty integer');
  const modes = {
    insert: (table: string) => ({ table }),
    upsert: (table: string) => ({ table, key: 'id' }),
    replace: (table: string) => ({ table, replace: true }),
    statement: (table: string) => ({ statement: `insert into ${table} values (:id, :qty)` }),
  };

  describe('fencing', () => {
    test.each(Object.entries(modes))('%s: a worker that has lost its job commits nothing', async (_, getOptions) => {
      const table = await createTable();
      const job = fixture.createJob(getOptions(table), [{ id: 1, qty: 1 }]);
      const delivering = job.deliver();
      job.revoke();
      await expect(delivering).rejects.toThrow('another worker');
      expect(await queryValues(`select * from ${table}`)).toEqual([]);
      await job.deliver();
      expect(await queryValues(`select * from ${table}`)).toEqual([[1, 1]]);
    });

    test('a lost job does not affect the jobs that share its transaction', async () => {
      const table = await createTable();
      const deliveryHost = new MemoryDeliveryHost();
      const jobs = [1, 2, 3, 4].map((id) => fixture.createJob({ table, key: 'id' }, [{ id }], deliveryHost));
      const settled = Promise.allSettled(jobs.map((job) => job.deliver()));
      jobs[2].revoke();
      await settled;
      expect(await queryValues(`select id from ${table} order by id`)).toEqual([[1], [2], [4]]);
    });

    test('a redelivered upsert does not overwrite a newer value', async () => {
      const table = await createTable();
      const job = fixture.createJob({ table, key: 'id' }, [{ id: 1, qty: 1 }]);
      await job.deliver();
      await fixture.deliver({ table, key: 'id' }, [{ id: 1, qty: 2 }]);
      await job.deliver();
      expect(await queryValues(`select * from ${table}`)).toEqual([[1, 2]]);
    });

    test('only an upsert runs for a user who cannot create the ledger', async () => {
      const table = await createTable();
      const ledger = 'missing_schema.deliveries';
      await fixture.deliver({ table, ledger, key: 'id' }, [{ id: 1, qty: 1 }]);
      await expect(fixture.deliver({ table, ledger }, [{ id: 2, qty: 1 }])).rejects.toThrow('missing_schema');
      expect(await queryValues(`select * from ${table}`)).toEqual([[1, 1]]);
    });

    test('a freeze right before COMMIT rolls back, and a slow confirmation does not', async () => {
      const table = await createTable();
      const job = fixture.createJob({ table, key: 'id' }, [{ id: 1, qty: 1 }]);
      await expect(job.deliver({ afterConfirmation: () => blockEventLoop(STALL_MS) })).rejects.toMatchObject({
        advice: { down: true },
      });
      expect(await queryValues(`select * from ${table}`)).toEqual([]);
      await job.deliver({ afterConfirmation: () => sleep(STALL_MS) });
      expect(await queryValues(`select * from ${table}`)).toEqual([[1, 1]]);
    });

    test('a frozen worker blocks no successor, and writes nothing when it resumes', async () => {
      const cluster = await startCluster({ workers: 1 });
      onTestFinished(() => cluster.destroy());
      const table = await createTable();
      await fixture.insert(table, [
        [1, 0],
        [2, 0],
      ]);
      const responses = [{ type: 'sql', ...fixture.server.options(), table, key: 'id' }];
      const profile = { read: { format: 'json' }, orderBy: "'all'", responses };
      await cluster.save({ name: 'redelivered', ...profile }, { name: 'cancelled', ...profile });
      await cluster.run('redelivered', { id: 1, qty: 0 });

      const lockHolder = await fixture.openConnection();
      await lockHolder.run('begin');
      await lockHolder.run(`update ${table} set qty = -1`);
      const ids = [
        await cluster.submit('redelivered', { id: 1, qty: 1 }),
        await cluster.submit('cancelled', { id: 2, qty: 1 }),
      ];
      await expect.poll(async () => (await cluster.getStats()).running, POLL_OPTIONS).toBe(2);
      const [frozenWorker] = cluster.workers;
      await cluster.startNode('worker');
      const resume = await freezeNode(cluster, frozenWorker);
      await cluster.api('POST', `/jobs/${ids[1]}/cancel`);
      await lockHolder.run('rollback');

      const successors = [cluster.run('redelivered', { id: 1, qty: 2 }), cluster.run('cancelled', { id: 2, qty: 2 })];
      expect(await Promise.all(successors)).toMatchObject([{ status: 'succeeded' }, { status: 'succeeded' }]);
      const outputOffset = frozenWorker.output.length;
      resume();
      await frozenWorker.waitForOutput(/joined as a worker/, outputOffset);
      await frozenWorker.stop();
      expect(await queryValues(`select qty from ${table}`)).toEqual([[2], [2]]);
    });

    test.runIf(fixture.dialect === 'postgres')('a session that stalls inside a statement is terminated', async () => {
      const table = await createTable();
      // Drops the Sync message that ends the upsert, as a freeze in the middle of a large write does.
      const stalled = Promise.withResolvers<void>();
      const proxy = createServer((client) => {
        const server = connect(fixture.server.port!, '127.0.0.1').on('error', () => {});
        onTestFinished(() => void (client.destroy(), server.destroy()));
        let isStalled = false;
        server.on('data', (bytes) => isStalled || client.write(bytes));
        client.on('error', () => {});
        client.on('data', (bytes) => {
          if (isStalled) return;
          isStalled = bytes.includes('do update set');
          server.write(isStalled ? bytes.subarray(0, -5) : bytes);
          if (isStalled) stalled.resolve();
        });
      });
      onTestFinished(() => void proxy.close());
      const options = { table, key: 'id' };
      const proxiedOptions = { ...options, ...fixture.server.options(await listenOnLoopback(proxy)) };
      fixture.deliver(proxiedOptions, [{ id: 1, qty: 1 }]).catch(() => {});
      await stalled.promise;
      const stalledSessions = `select 1 from pg_stat_activity where state = 'active' and wait_event = 'ClientRead'`;
      await expect.poll(() => queryValues(stalledSessions), POLL_OPTIONS).toHaveLength(1);

      const successor = fixture.createJob({ ...options, timeout: '1s' }, [{ id: 1, qty: 2 }]);
      await expect.poll(() => successor.deliver(), POLL_OPTIONS).toBeDefined();
      expect(await queryValues(`select * from ${table}`)).toEqual([[1, 2]]);
    });
  });
}
