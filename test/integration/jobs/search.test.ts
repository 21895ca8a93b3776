import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fillStore } from '../../bench/console/fill.mjs';
import { DATABASES } from '../../support/cluster.ts';
import { openEmptyStore } from '../../support/empty-store.ts';

const shape = { jobs: 16_000, unfinished: 700, start: Date.UTC(2027, 0, 1), stepMs: 50 };
const running = new Map([15_999, 15_998, 15_600].map((seq) => [seq, 'worker-2']));

describe.each(DATABASES)('finding jobs in %s', (dialect) => {
  let store, close, all;
  beforeAll(async () => {
    ({ store, close } = await openEmptyStore(dialect));
    await fillStore(store, shape);
    const { sql } = store.database;
    const odd = JSON.stringify({ name: 'a\0b \ud83d 100%_Wert.csv', headers: { name: 'in-a-header' } });
    await sql.updateTable('job').set({ info: odd }).where('seq', '=', 77).execute();
    const rows = await sql
      .selectFrom('job')
      .leftJoin('outcome', 'outcome.seq', 'job.seq')
      .leftJoin('pending', 'pending.seq', 'job.seq')
      .select(['job.seq', 'root', 'child_id', 'job.profile', 'created_at', 'info', 'input'])
      .select(['status', 'node', 'error', 'output', 'state'])
      .orderBy('job.seq', 'desc')
      .execute();
    all = rows.map((row) => ({
      ...row,
      status: row.status ?? (row.state ? 'waiting' : running.has(row.seq) ? 'running' : 'queued'),
      node: row.node ?? running.get(row.seq),
      name: JSON.parse(row.info ?? '{}').name ?? '',
      content:
        [row.input, row.output].map((bytes) => Buffer.from(bytes ?? '').toString()).join() +
        JSON.parse(row.error ?? '{}').message,
    }));
  });
  afterAll(() => close());

  async function readAllPages(query, options) {
    const numbers: number[] = [];
    let cursor;
    do {
      const found = await store.history.search(query, running, { limit: 1000, budgetMs: 0, ...options, cursor });
      expect(found.numbers.length).toBeLessThanOrEqual(options?.limit ?? 1000);
      numbers.push(...found.numbers);
      cursor = found.next;
    } while (cursor !== undefined);
    return numbers;
  }

  test('any filter yields, page by page, exactly the jobs that a scan of all of them finds', async () => {
    const time = fc.integer({ min: -500, max: 16_500 }).map((index) => shape.start + index * shape.stepMs);
    const choices = {
      profile: fc.constantFrom('orders', 'invoices', 'edi-orders', 'price-lists', 'unknown'),
      status: fc.constantFrom('queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled', 'unfinished'),
      node: fc.constantFrom('worker-2', 'edi-worker'),
      root: fc.constantFrom(4711, 15_991),
      from: time,
      to: time,
      text: fc.constantFrom('order-12', 'PO-1047', 'Müller', 'Q422'),
    };
    const filters = fc
      .subarray(Object.entries(choices), { minLength: 1, maxLength: 3 })
      .chain((some) => fc.record({ ...Object.fromEntries(some), deep: fc.boolean() }));
    const matchesFilter = (job, { profile, status, node, root, from = 0, to = Infinity, text, deep }) =>
      job.profile === (profile ?? job.profile) &&
      (status === 'unfinished' ? /queued|running|waiting/.test(job.status) : job.status === (status ?? job.status)) &&
      (node === undefined || job.node === node) &&
      (root === undefined || (job.root ?? job.seq) === root) &&
      job.created_at >= from &&
      job.created_at < to &&
      (text === undefined || job.name.includes(text) || (deep && job.content.includes(text)));
    let withJobs = 0;
    await fc.assert(
      fc.asyncProperty(filters, fc.boolean(), async (query, oldestFirst) => {
        const expected = all.filter((job) => matchesFilter(job, query)).map(({ seq }) => seq);
        if (expected.length > 0) withJobs++;
        expect((await readAllPages(query, { oldestFirst })).join()).toBe(
          (oldestFirst ? expected.reverse() : expected).join(),
        );
      }),
      { seed: 4, numRuns: 60 },
    );
    expect(withJobs).toBeGreaterThan(20);
  });

  test('a search that times out stops after one slice and returns a cursor', async () => {
    const query = { text: 'PO-100500"', deep: true };
    expect(await store.history.search(query, running, { limit: 10, budgetMs: 0 })).toEqual({
      numbers: [],
      next: 14_000,
    });
    expect(await readAllPages(query, {})).toEqual([500]);
  });

  test('the job whose id was typed comes first, and once', async () => {
    expect(await readAllPages({ text: '1200' }, { limit: 1 })).toEqual([1200, 12_009, 12_006, 12_003, 12_000]);
    expect(await readAllPages({ text: '4711.1' }, {})).toEqual([4712]);
    expect(await readAllPages({ text: '4711.1', profile: 'orders' }, {})).toEqual([]);
  });

  test('search text is plain text, and only a deep search matches more than the name', async () => {
    expect(await readAllPages({ text: '%_wert' }, {})).toEqual([77]);
    expect(await readAllPages({ text: 'in-a-header' }, {})).toEqual([]);
    expect(await readAllPages({ text: 'po-104711' }, {})).toEqual([]);
    expect(await readAllPages({ text: 'po-104711', deep: true }, {})).toEqual([4711]);
  });

  test('a row names the state, and the worker of a running job', async () => {
    const rows = await store.history.readRows([15_999, 15_995, 15_997, 211, 99_999], running);
    expect(rows.map(({ id, status, node, attempts }) => [id, status, node, attempts])).toEqual([
      ['15999', 'running', 'worker-2', 1],
      ['15994.1', 'waiting', null, 1],
      ['15997', 'queued', null, 0],
      ['211', 'failed', 'worker-2', 1],
    ]);
  });

  test('recent failures are counted by profile', async () => {
    const since = shape.start + 10_000 * shape.stepMs;
    const failed = all.filter((job) => job.status === 'failed' && job.created_at > since && job.profile === 'orders');
    expect((await store.activity.countFailuresAfter(since)).counts.get('orders')).toBe(failed.length);
  });
});
