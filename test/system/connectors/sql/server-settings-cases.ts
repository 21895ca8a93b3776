import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MemoryDeliveryHost } from '../../../../packages/connectors/src/memory.test-support.ts';
import { query } from '../../../support/postgres.ts';
import {
  findFreePort,
  isProgramMissing,
  createTempDirectory,
  startServer,
  unprivileged,
} from '../../../support/servers.ts';
import type { SqlFixture } from './sql-fixture.ts';

const ROW = {
  id: 1,
  bytes: 'AP9cQQ==',
  chunks: ['AP8='],
  day: '2027-03-04',
  moment: '2027-03-04T14:00:00Z',
  ratio: 0.1 + 0.2,
  period: '-1 days +02:00:00',
  words: ['€', null],
};
const COLUMNS =
  'id integer primary key, bytes bytea, chunks bytea[], day date, moment timestamptz, ratio float8, period interval, words text[]';

/** The servers run with defaults that change values: see `startGuardedPostgres` and `startMariadb`. */
export function defineServerSettingsCases(fixture: SqlFixture) {
  async function assertRowIsReadExactly(connection: object) {
    const table = await fixture.createTable(COLUMNS);
    await fixture.deliver({ ...connection, table }, [ROW]);
    for (const mode of [
      { table, cursor: 'day' },
      { query: `select * from ${table}`, every: '1w' },
      { table, delete: true },
    ]) {
      const agent = fixture.createAgent({ ...connection, ...mode });
      const run = agent.start();
      await run.waitForCount(1);
      await run.stop();
      expect(agent.rows()).toEqual([ROW]);
    }
  }

  describe.runIf(fixture.dialect === 'postgres')('server settings', () => {
    test('change no value', () => assertRowIsReadExactly({}));

    test.skipIf(isProgramMissing('PgBouncer', 'pgbouncer'))(
      'change none behind PgBouncer, and ours reach no other client',
      async () => {
        const directory = createTempDirectory(unprivileged);
        onTestFinished(directory.remove);
        const [port, configFile] = [await findFreePort(), join(directory.path, 'pgbouncer.ini')];
        const { url, password } = fixture.server.options(port);
        writeFileSync(
          configFile,
          `[databases]\n* = host=127.0.0.1 port=${fixture.server.port} user=yard password='${password}' pool_size=1
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n`,
        );
        onTestFinished((await startServer('pgbouncer', [configFile], { port, ...unprivileged })).stop);
        await assertRowIsReadExactly({ url });
        expect(await query(url, 'show bytea_output')).toEqual([{ bytea_output: 'escape' }]);
      },
    );
  });

  describe.runIf(fixture.dialect === 'mariadb')('server settings', () => {
    test('change no value, and hide no row', async () => {
      const admin = await fixture.server.connect('admin');
      await admin.run(
        `set global sql_select_limit = 1, global autocommit = 0, global init_connect = 'set names latin1'`,
      );
      onTestFinished(async () => {
        await admin.run(`set global sql_select_limit = default, global autocommit = 1, global init_connect = ''`);
        await admin.close();
      });
      const table = await fixture.createTable('id integer primary key, code char(5)');
      const rows = [
        { id: 1, code: '' },
        { id: 2, code: '😀' },
        { id: 3, code: 'a' },
      ];
      await fixture.deliver({ table }, rows.slice(0, 2));
      const byQuery = fixture.createAgent({ query: `select * from ${table} order by id`, every: '1w' });
      const byCursor = fixture.createAgent({ table, cursor: 'id' });
      const run = byCursor.start();
      await Promise.all([byQuery.start().waitForCount(1), run.waitForCount(2)]);
      await fixture.deliver({ table }, rows.slice(2));
      await run.waitForCount(3);
      expect([byQuery.rows(), byCursor.rows()]).toEqual([rows.slice(0, 2), rows]);
      expect(await fixture.queryValues(`select hex(rtrim(code)) from ${table} where id = 2`)).toEqual([['F09F9880']]);
    });

    test('a BIT column gets the number as a key, from a statement and through a procedure', async () => {
      const table = await fixture.createTable('flags bit(8) primary key, code varchar(9)');
      await fixture.run(`create procedure add_flags(code text, mask bit(8)) insert into ${table} values (mask, code)`);
      await fixture.deliver({ table, key: 'flags' }, [
        { flags: 1, code: 'old' },
        { flags: 1, code: 1 },
      ]);
      for (const [n, statement] of [
        [2, `insert into ${table} values (:n, :n)`],
        [3, `insert into \`${table}\` (code, \`flags\`) values (concat('', :n), :n)`],
        [4, 'call add_flags(:n, :n)'],
        [5, `update ${table} set code = :n, flags = :n where flags = 4`],
      ])
        await fixture.deliver({ statement }, [{ n }]);
      const agent = fixture.createAgent({ table, cursor: 'flags', batch: 1 });
      await agent.start().waitForCount(4);
      expect(agent.rows()).toEqual([1, 2, 3, 5].map((flags) => ({ flags, code: String(flags) })));
    });
  });

  test('a full disk is an outage', async () => {
    const table = await fixture.createTable('id integer primary key, text LONG');
    const records = Array.from({ length: 500 }, (_, id) => ({ id, text: 'x'.repeat(200) }));
    const isOutage = { name: 'TargetError', advice: { down: true, full: true, permanent: false } };
    if (fixture.dialect === 'sqlite') {
      // The limit applies to the worker's one connection.
      const deliveryHost = new MemoryDeliveryHost();
      await fixture.createJob({ statement: 'pragma max_page_count = 1' }, [{}], deliveryHost).deliver();
      const large = records.map(({ id, text }) => ({ id, text: text.repeat(200) }));
      return expect(fixture.createJob({ table }, large, deliveryHost).deliver()).rejects.toMatchObject(isOutage);
    }
    const statement =
      fixture.dialect === 'postgres'
        ? `do $$ begin raise disk_full; end $$`
        : `begin not atomic signal sqlstate 'HY000' set mysql_errno = 1114; end`;
    await expect(fixture.deliver({ statement }, records)).rejects.toMatchObject(isOutage);
  });
}
