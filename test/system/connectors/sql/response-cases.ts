import { expect, test, vi } from 'vitest';
import { MemoryDeliveryHost } from '../../../../packages/connectors/src/memory.test-support.ts';
import { sqlConnection } from '../../../../packages/connectors/src/sql/database.ts';
import { sqlResponse } from '../../../../packages/connectors/src/sql/response/response.ts';
import { type Item, defineResponseScenarios } from '../support/scenarios.ts';
import type { SqlFixture } from './sql-fixture.ts';

export function defineResponseCases(fixture: SqlFixture) {
  const { deliver, queryValues } = fixture;
  const isServer = fixture.dialect !== 'sqlite';

  defineResponseScenarios({
    response: sqlResponse,
    guarantee: 'once',
    local: !isServer,
    async open() {
      const table = await fixture.createTable('id integer, text LONG');
      const getOptionsForPort = (port?: number) => ({ ...fixture.server.options(port), table });
      const listReceived = async () => (await fixture.run(`select * from ${table}`)) as unknown as Item[];
      return { options: getOptionsForPort(), network: { port: fixture.server.port!, getOptionsForPort }, listReceived };
    },
  });

  test('inserts once when two attempts overlap on a new ledger', async () => {
    const table = await fixture.createTable('id integer');
    const job = fixture.createJob({ statement: `insert into ${table} values (:id)`, ledger: `${table}_ledger` }, [
      { id: 1 },
    ]);
    const attempts = await Promise.allSettled([job.deliver(), job.deliver(), job.deliver()]);
    expect(attempts.slice(0, 2).map(({ status }) => status)).toEqual(['rejected', 'rejected']);
    // When the first attempt rolls back, InnoDB may pick the current one as a deadlock victim. That error is retried.
    if (attempts[2].status === 'rejected') {
      expect(attempts[2].reason.message).toMatch(/deadlock/i);
      expect(attempts[2].reason.advice.permanent).toBeFalsy();
      await job.deliver();
    }
    expect((await job.deliver()).note).toMatch(/written by an earlier attempt$/);
    expect(await queryValues(`select id from ${table}`)).toEqual([[1]]);
  });

  test('the ledger is pruned of old entries of finished jobs, and no others', async () => {
    const table = await fixture.createTable('id integer');
    const ledger = await fixture.createTable(
      'delivery varchar(190) not null primary key, delivered_at timestamp not null default current_timestamp',
    );
    const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
    const finishedKeys = Array.from({ length: 700 }, (_, index) => `over-${index}`);
    await fixture.insert(ledger, [
      ...[...finishedKeys, 'may-be-retried'].map((key) => [key, daysAgo(32)]),
      ['recent', daysAgo(28)],
    ]);
    const deliveryHost = new MemoryDeliveryHost();
    deliveryHost.ended = new Set([...finishedKeys, 'recent']);
    await fixture.createJob({ table, ledger }, [{ id: 2 }], deliveryHost).deliver();
    const remainingQuery = `select delivery from ${ledger} where delivered_at < '${daysAgo(2)}' order by delivery`;
    await expect.poll(() => queryValues(remainingQuery)).toEqual([['may-be-retried'], ['recent']]);

    // Reopening the worker's connections must not trigger another scan of the ledger.
    const later = new MemoryDeliveryHost();
    const lookupSpy = vi.spyOn(later.ended, 'has');
    await fixture.createJob({ table, ledger }, [{ id: 3 }], later).deliver();
    expect(lookupSpy).not.toHaveBeenCalled();
  });

  test('of jobs that share a transaction, a bad, a cancelled or a repeated one affects no other', async () => {
    const table = await fixture.createTable('id integer not null');
    const deliveryHost = new MemoryDeliveryHost();
    const job = (id: number | null) => fixture.createJob({ table }, [{ id }], deliveryHost);
    const getOutcomes = async (...attempts: Promise<unknown>[]) =>
      (await Promise.allSettled(attempts)).map(({ status }) => status[0]).join('');
    const first = job(1);
    expect(await getOutcomes(first.deliver(), job(2).deliver(), job(null).deliver(), job(3).deliver())).toBe('ffrf');
    expect(await getOutcomes(job(4).deliver(), first.deliver(), job(5).deliver())).toBe('fff');
    expect(await getOutcomes(job(6).deliver(), job(0).deliver({ signal: AbortSignal.abort() }), job(7).deliver())).toBe(
      'frf',
    );
    expect((await queryValues(`select id from ${table} order by id`)).flat()).toEqual([1, 2, 3, 4, 5, 6, 7]);
  });

  test('writes nothing if a late record is rejected, and all on a retry', async () => {
    const table = await fixture.createTable('id integer primary key');
    await fixture.insert(table, [[2400]]);
    const job = fixture.createJob(
      { table },
      Array.from({ length: 2500 }, (_, id) => ({ id })),
    );
    await expect(job.deliver()).rejects.toMatchObject({
      name: 'DataError',
      message: expect.stringContaining('records 2001 to 2500'),
    });
    expect(await queryValues(`select id from ${table}`)).toEqual([[2400]]);
    await fixture.run(`delete from ${table}`);
    await job.deliver();
    expect(await queryValues(`select id from ${table}`)).toHaveLength(2500);
  });

  test('upserts: the last record of a key wins, and a missing field keeps its value', async () => {
    const table = await fixture.createTable(`id integer primary key, qty integer, note varchar(9) default 'none'`);
    await fixture.insert(table, [[1, 1, 'keep']]);
    await deliver({ table, key: 'id' }, [{ id: 1, qty: 2 }, { id: 2, qty: 3 }, { id: '2', qty: 4 }, { ID: 3 }]);
    expect(await queryValues(`select * from ${table} order by id`)).toEqual([
      [1, 2, 'keep'],
      [2, 4, 'none'],
      [3, null, 'none'],
    ]);
    await expect(deliver({ table, key: 'id' }, [{ qty: 1 }])).rejects.toThrow(
      'record 1: the key column "id" has no value',
    );
  });

  test('an upsert needs a unique index, and never changes a row of another key', async () => {
    const table = await fixture.createTable('id integer primary key, code varchar(9) unique, qty integer');
    await fixture.insert(table, [[1, 'A', 1]]);
    await expect(deliver({ table, key: 'qty' }, [{ id: 2, qty: 1 }])).rejects.toMatchObject({
      advice: { permanent: true },
    });
    await expect(deliver({ table, key: 'id' }, [{ id: 2, code: 'A', qty: 9 }])).rejects.toMatchObject({
      name: 'DataError',
      message: expect.stringMatching(/unique/i),
    });
    expect(await queryValues(`select * from ${table}`)).toEqual([[1, 'A', 1]]);
  });

  test('runs a statement once for each record, with its fields bound', async () => {
    const table = await fixture.createTable('code varchar(20), qty integer, note varchar(20)');
    await fixture.insert(table, [
      ['5', 10, ''],
      ['5x', 10, ''],
    ]);
    const statement = `update ${table} set qty = qty - :qty, note = 'at :noon' /* :why */ where code = :code`;
    const job = fixture.createJob({ statement }, [
      { code: 5, qty: 3 },
      { code: `' or ''='`, qty: 1 },
    ]);
    await job.deliver();
    await job.deliver();
    expect(await queryValues(`select * from ${table} order by code`)).toEqual([
      ['5', 7, 'at :noon'],
      ['5x', 10, ''],
    ]);
    await expect(deliver({ statement }, [{ code: 5 }])).rejects.toThrow('record 1: the statement binds :qty');
  });

  async function createOrderTables() {
    const table = await fixture.createTable('id SERIAL primary key, code varchar(9) unique');
    const lines = await fixture.createTable(
      `order_id integer, sku varchar(9) not null, foreign key (order_id) references ${table} (id)`,
    );
    const options = { table, lines: { from: 'items', table: lines, link: { order_id: 'id' } } };
    const joined = () =>
      queryValues(`select code, sku from ${table} left join ${lines} on id = order_id order by code, sku`);
    return { options, joined };
  }
  const createOrder = (code: string, ...skus: (string | null)[]) => ({ code, items: skus.map((sku) => ({ sku })) });

  test('links lines to a generated or a given id, in one transaction', async () => {
    const { options, joined } = await createOrderTables();
    await deliver(options, [
      createOrder('A', 'x', 'y'),
      createOrder('B'),
      { ...createOrder('C', 'z'), id: 70 },
      createOrder('D', 'w'),
    ]);
    await expect(deliver(options, [createOrder('E', 'v'), createOrder('F', null)])).rejects.toMatchObject({
      name: 'DataError',
    });
    expect(await joined()).toEqual([
      ['A', 'x'],
      ['A', 'y'],
      ['B', null],
      ['C', 'z'],
      ['D', 'w'],
    ]);
  });

  test("an upsert or a reload replaces a header's lines", async () => {
    const { options, joined } = await createOrderTables();
    await deliver(options, [createOrder('A', 'x', 'y'), createOrder('B', 'b')]);
    await deliver({ ...options, key: 'code' }, [createOrder('A', 'old'), createOrder('A', 'z')]);
    expect(await joined()).toEqual([
      ['A', 'z'],
      ['B', 'b'],
    ]);
    await deliver({ ...options, replace: 'code' }, [createOrder('B', 'c')]);
    expect(await joined()).toEqual([
      ['A', 'z'],
      ['B', 'c'],
    ]);
    await deliver({ ...options, replace: true }, [createOrder('C', 'd')]);
    expect(await joined()).toEqual([['C', 'd']]);
  });

  test('reloads keep the old rows on failure, and two concurrent reloads leave one set', async () => {
    const table = await fixture.createTable('id integer not null');
    await fixture.insert(table, [[1]]);
    await expect(deliver({ table, replace: true }, [{ id: 2 }, { id: null }])).rejects.toMatchObject({
      name: 'DataError',
    });
    expect(await queryValues(`select id from ${table}`)).toEqual([[1]]);
    await Promise.all([3, 4, 5].map((id) => deliver({ table, replace: true }, [{ id }])));
    expect(await queryValues(`select id from ${table}`)).toHaveLength(1);
  });

  test("rejects a field that is not a column, so that a record's keys never become SQL", async () => {
    const table = await fixture.createTable('id integer');
    await expect(deliver({ table }, [{ id: 1 }, { 'id") --': 2 }])).rejects.toThrow(
      `record 2: the table ${table} has no column`,
    );
    await expect(deliver({ table }, ['line'])).rejects.toThrow('record 1: a row needs named fields');
  });

  test('aborts a lock wait on timeout or cancellation, without blocking the event loop', async () => {
    const table = await fixture.createTable('id integer primary key');
    const other = await fixture.openConnection();
    await other.run('begin');
    await fixture.insert(table, [[1]], other);
    const deliveryHost = new MemoryDeliveryHost();
    const error = await fixture
      .createJob({ table, key: 'id', timeout: '300ms' }, [{ id: 1 }], deliveryHost)
      .deliver()
      .catch((error) => error);
    expect(error).toMatchObject({ name: 'TargetError' });
    expect(error.advice.permanent).toBeFalsy();
    const job = fixture.createJob({ table, key: 'id' }, [{ id: 1 }], deliveryHost);
    await expect(job.deliver({ signal: AbortSignal.timeout(200) })).rejects.toMatchObject({ name: 'TimeoutError' });
    await other.run('rollback');
    await job.deliver();
    expect(await queryValues(`select id from ${table}`)).toEqual([[1]]);
  });

  const testConnection = (options: object) =>
    sqlConnection.test(
      sqlConnection.options.parse({ ...fixture.server.options(), ...options }),
      new AbortController().signal,
    );

  test('the connection test names the database, or the cause', async () => {
    expect(await testConnection({})).toMatch(/ is (PostgreSQL|MySQL|SQLite) \d/);
    const wrong = isServer ? { password: 'not-this-one' } : { url: `${fixture.server.options().url}.missing` };
    await expect(testConnection(wrong)).rejects.toThrow(
      /^Cannot connect to (?!.*not-this-one).*(authentication failed|Access denied|unable to open)/,
    );
  });

  test.runIf(isServer)("verifies the server's certificate", async () => {
    await expect(testConnection({ tls: {} })).rejects.toThrow('self-signed');
    expect(await testConnection({ tls: { ca: fixture.server.ca } })).toContain(' is ');
  });
}
