import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sqlAgent } from '../../../../packages/connectors/src/sql/agent/agent.ts';
import { defineAgentScenarios } from '../support/scenarios.ts';
import type { SqlFixture } from './sql-fixture.ts';

const MINUTE = 60_000;
const createRange = (count: number, first = 1) => Array.from({ length: count }, (_, index) => first + index);
const sortIds = (getIds) => getIds.toSorted((a, b) => a - b);

export function defineAgentCases(fixture: SqlFixture) {
  const modes = { cursor: { cursor: 'id' }, mark: { where: 'sent = 0', mark: 'sent = 1' }, delete: { delete: true } };
  describe.each(Object.keys(modes))('by %s', (mode) =>
    defineAgentScenarios({
      agent: sqlAgent,
      guarantee: 'once',
      local: fixture.dialect === 'sqlite',
      parseItems: ({ body }) => JSON.parse(body.toString()).map(({ id, text }) => ({ id, text })),
      async open() {
        const table = await fixture.createTable('id integer primary key, text LONG, sent integer');
        const getOptionsForPort = (port?: number) => ({
          ...fixture.server.options(port),
          table,
          every: '10ms',
          batch: 3,
          ...modes[mode],
        });
        return {
          options: getOptionsForPort(),
          network: { port: fixture.server.port!, getOptionsForPort },
          put: (items) =>
            fixture.insert(
              table,
              items.map(({ id, text }) => [id, text, 0]),
            ),
          countRemaining:
            mode === 'cursor'
              ? undefined
              : async () => (await fixture.run(`select id from ${table} where sent = 0`)).length,
        };
      },
    }),
  );

  async function createChangeTable(options = {}) {
    const table = await fixture.createTable('id integer primary key, changed TIME');
    await fixture.run(`create index ${table}_changed on ${table} (changed, id)`);
    return { table, ...fixture.createAgent({ table, cursor: ['changed', 'id'], ...options }) };
  }

  test('skips and repeats none of the rows that share a microsecond, with the primary key as the tie-break', async () => {
    const { table, start, getIds, agentHost } = await createChangeTable({ cursor: 'changed', batch: 7 });
    const now = Date.now() - 1000;
    await fixture.insert(
      table,
      createRange(60).map((id) => [id, fixture.formatTime(now, id > 30 ? 456 : 457)]),
    );
    const run = start();
    await run.waitForCount(60);
    await run.waitUntilIdle();
    expect(getIds()).toEqual([...createRange(30, 31), ...createRange(30)]);
    expect(agentHost.jobs).toHaveLength(9);
  });

  test.skipIf(fixture.dialect === 'sqlite')(
    'reads a row once that commits late, below the cursor, across a restart',
    async () => {
      const { table, start, getIds, advanceClock } = await createChangeTable();
      const slow = await fixture.openConnection();
      await slow.run('begin');
      await fixture.insert(table, [[1, fixture.formatTime(Date.now() - 2000)]], slow);
      await fixture.insert(table, [[2, fixture.formatTime(Date.now() - 1000)]]);
      const first = start();
      await first.waitForCount(1);
      await first.stop();
      advanceClock(4 * MINUTE);
      const second = start();
      await second.waitUntilIdle();
      await slow.run('commit');
      await second.waitForCount(2);
      advanceClock(10 * MINUTE);
      await second.waitUntilIdle();
      expect(getIds()).toEqual([2, 1]);
    },
  );

  test('reads a changed row again', async () => {
    const { table, start, getIds } = await createChangeTable();
    await fixture.insert(table, [
      [1, fixture.formatTime(Date.now() - 5000)],
      [2, fixture.formatTime(Date.now() - 4000)],
    ]);
    const run = start();
    await run.waitForCount(2);
    await fixture.run(`update ${table} set changed = '${fixture.formatTime(Date.now())}' where id = 1`);
    await run.waitForCount(3);
    await run.waitUntilIdle();
    expect(getIds()).toEqual([1, 2, 1]);
  });

  test('a row dated next year hides none of the present ones', async () => {
    const { table, start, getIds, advanceClock, agentHost } = await createChangeTable();
    await fixture.insert(table, [[1, fixture.formatTime(Date.now() + 365 * 1440 * MINUTE)]]);
    const run = start();
    for (const id of [2, 3, 4]) {
      await run.waitForCount(id - 1);
      advanceClock(10 * MINUTE);
      await run.waitUntilIdle();
      await fixture.insert(table, [[id, fixture.formatTime(agentHost.now() - 1000)]]);
    }
    await run.waitForCount(4);
    await run.waitUntilIdle();
    expect(getIds()).toEqual([1, 2, 3, 4]);
  });

  test('reads a long history at once, and delays a burst without losing a late row in it', async () => {
    const { table, start, getIds, advanceClock, agentHost } = await createChangeTable({ batch: 5000 });
    const now = Date.now() - 1000;
    await fixture.insert(
      table,
      createRange(3000).map((id) => [id, fixture.formatTime(now - 60 * MINUTE, id)]),
    );
    await fixture.insert(
      table,
      createRange(22_000, 3001).map((id) => [id, fixture.formatTime(now, 2 * id)]),
    );
    const run = start();
    await run.until(() => agentHost.problem);
    expect(agentHost.problem).toContain('wait up to 300 seconds');
    expect(getIds()).toHaveLength(23_000);
    await fixture.insert(table, [[25_001, fixture.formatTime(now, 7001)]]);
    advanceClock(6 * MINUTE);
    await run.until(() => agentHost.problem === null);
    await run.waitUntilIdle();
    expect(sortIds(getIds())).toEqual(createRange(25_001));
  });

  test('misses and repeats nothing under late rows, crashes and clock advances', async () => {
    const step = fc.record({
      late: fc.array(fc.integer({ min: 0, max: 200 }), { minLength: 1, maxLength: 6 }),
      seconds: fc.constantFrom(0, 30, 200, 400),
      crash: fc.constantFrom(undefined, undefined, 'before store' as const, 'after store' as const),
    });
    const { table, start, getIds, advanceClock, agentHost } = await createChangeTable({ batch: 2 });
    let count = 0;
    let run = start();
    for (const { late, seconds, crash } of await fc.sample(step, { numRuns: 25, seed: 7 })) {
      advanceClock(seconds * 1000);
      await run.waitUntilIdle();
      agentHost.crash = crash;
      const second = Math.floor(agentHost.now() / 1000);
      await fixture.insert(
        table,
        late.map((ago) => [++count, fixture.formatTime((second - ago) * 1000)]),
      );
      if (crash) run = await run.ended.then(() => start());
      await run.waitForCount(count);
    }
    await run.waitUntilIdle();
    expect(sortIds(getIds())).toEqual(createRange(count));
  });

  test('start: end skips existing rows, and where filters', async () => {
    const table = await fixture.createTable('id integer primary key');
    await fixture.insert(table, [[1], [2]]);
    const { start, getIds } = fixture.createAgent({
      table,
      cursor: 'id',
      start: 'end',
      where: 'id <> 3 -- not that one',
    });
    const run = start();
    await run.waitUntilIdle();
    await fixture.insert(table, [[3], [4]]);
    await run.waitForCount(1);
    expect(getIds()).toEqual([4]);
  });

  test('names a cursor that is not unique, is NULL or does not exist', async () => {
    const table = await fixture.createTable('id integer, changed integer');
    await fixture.insert(table, [
      [1, 5],
      [2, 5],
      [3, null],
    ]);
    const { start, agentHost } = fixture.createAgent({ table, batch: 1 });
    await expect(start({ cursor: 'changed' }).ended).rejects.toThrow('add a unique column to "cursor"');
    await expect(start({ cursor: 'chnaged' }).ended).rejects.toThrow('has no column "chnaged"; it has id, changed');
    await start({ cursor: ['changed', 'id'] }).until(() => agentHost.problem);
    expect(agentHost.problem).toContain('NULL in a cursor column');
  });

  test('creates no job while the mark would leave its rows to be read again', async () => {
    const table = await fixture.createTable('id integer primary key, sent integer');
    await fixture.insert(table, [[1, 0]]);
    const { start, agentHost } = fixture.createAgent({ table, where: 'sent < 2', mark: 'sent = 1' });
    await expect(start().ended).rejects.toThrow('still match "where" after "mark"');
    expect(agentHost.jobs).toEqual([]);
  });

  test('reads a row again whose mark was reset, also one that changed during a crash', async () => {
    const table = await fixture.createTable(
      'id integer, part integer, qty integer, sent integer, primary key (id, part)',
    );
    await fixture.insert(table, [
      [1, 1, 5, 0],
      [2, 1, 5, 0],
    ]);
    const { start, agentHost, rows } = fixture.createAgent({ table, where: 'sent = 0', mark: 'sent = 1' });
    agentHost.crash = 'after store';
    await start().ended;
    await fixture.run(`update ${table} set qty = 6 where id = 2`);
    const run = start();
    await run.waitForCount(3);
    await run.waitUntilIdle();
    await fixture.run(`update ${table} set sent = 0 where id = 1`);
    await run.waitForCount(4);
    expect(rows().map(({ id, qty }) => [id, qty])).toEqual([
      [1, 5],
      [2, 5],
      [2, 6],
      [1, 5],
    ]);
  });

  test('streams a query into one job for each tick, also across a crash', async () => {
    const table = await fixture.createTable('id integer primary key');
    await fixture.insert(
      table,
      createRange(2500).map((id) => [id]),
    );
    const { start, agentHost, getIds, advanceClock } = fixture.createAgent({
      query: `select id from ${table} order by id`,
      every: '1w',
    });
    agentHost.crash = 'after store';
    await start().ended;
    expect(getIds()).toEqual(createRange(2500));
    expect(agentHost.jobs[0]).toMatchObject({ streamed: true, info: { contentType: 'application/json' } });
    await fixture.run(`delete from ${table}`);
    advanceClock(7 * 1440 * MINUTE);
    await start().jobs(2);
    expect(agentHost.jobs[1].body.toString()).toBe('[]');
  });

  test('creates no job for a query that fails', async () => {
    const { start, agentHost } = fixture.createAgent({ query: 'select 1 as a, 2 as a' });
    await expect(start().ended).rejects.toThrow('two columns named "a"');
    await expect(start({ query: 'select * from nowhere' }).ended).rejects.toThrow('nowhere');
    expect(agentHost.jobs).toEqual([]);
  });
}
