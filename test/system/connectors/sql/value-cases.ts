import { Decimal, stringifyJson } from '@yardmaster/formats';
import { expect, test } from 'vitest';
import type { SqlFixture } from './sql-fixture.ts';

export function defineValueCases(fixture: SqlFixture) {
  async function roundTrip(type: string, values: unknown[]) {
    const table = await fixture.createTable(`id integer primary key, v ${type}`);
    await fixture.deliver(
      { table },
      values.map((v, id) => ({ id, v })),
    );
    const byCursor = fixture.createAgent({ table, cursor: 'id' });
    const byQuery = fixture.createAgent({ query: `select * from ${table} order by id`, every: '1w' });
    await Promise.all([byCursor.start().waitForCount(values.length), byQuery.start().waitForCount(values.length)]);
    expect(byQuery.rows()).toEqual(byCursor.rows());
    return stringifyJson(byCursor.rows().map(({ v }) => v));
  }

  const big = new Decimal('9007199254740993');
  const long = new Decimal('12345678901234567890.0123456789');
  const instants = ['2027-10-31T02:30:00.123456+02:00', '2027-01-31T14:00:00Z'];
  const inUtc = '["2027-10-31T00:30:00.123456Z","2027-01-31T14:00:00Z"]';
  const all = ['postgres', 'mariadb', 'sqlite'];
  const servers = ['postgres', 'mariadb'];

  const exactCases: [string[], string, unknown[], string][] = [
    [all, 'bigint', [big, '007', '', null, -5], '[9007199254740993,7,null,null,-5]'],
    [all, 'varchar(40)', ['007', 5, big, '', '😀', true], '["007","5","9007199254740993","","😀","true"]'],
    [all, 'double precision', [0.1, -2.5e-7], '[0.1,-2.5e-7]'],
    [all, 'decimal(10,2)', [19.99, '1.10'], '[19.99,1.1]'],
    [all, 'BYTES', ['AP8Q'], '["AP8Q"]'],
    [all, 'date', ['2027-01-31'], '["2027-01-31"]'],
    [servers, 'decimal(40,10)', [long], '[12345678901234567890.0123456789]'],
    [servers, 'float4', [1.1], '[1.1]'],
    [servers, 'json', [{ id: big, list: [1] }, 'text'], '[{"id":9007199254740993,"list":[1]},"text"]'],
    [['postgres'], 'timestamptz', instants, inUtc],
    [['mariadb'], 'timestamp(6) null', instants, inUtc],
    [['postgres'], 'timestamp', instants, inUtc.replaceAll('Z', '')],
    [['mariadb'], 'datetime(6)', instants, inUtc.replaceAll('Z', '')],
    [['mariadb'], 'bit(8)', [5, '5', 0, 255, null], '[5,5,0,255,null]'],
    [['mariadb'], 'bit(1)', [true, 0, 1], '[1,0,1]'],
    [['mariadb'], 'bit(64)', [new Decimal('18446744073709551615')], '[18446744073709551615]'],
    [['postgres'], 'boolean', [true, false], '[true,false]'],
    [['postgres'], 'bigint[]', [[big, null], []], '[[9007199254740993,null],[]]'],
    [['postgres'], 'text[]', [['a,"b"', 'NULL']], '[["a,\\"b\\"","NULL"]]'],
  ];
  for (const [dialects, type, values, expected] of exactCases) {
    if (dialects.includes(fixture.dialect))
      test(`${type} is written and read exactly`, async () => expect(await roundTrip(type, values)).toBe(expected));
  }

  const rejectedCases: [string[], string, unknown, RegExp][] = [
    [all, 'integer', 1.5, /column "v": 1.5 is not an integer/],
    [all, 'BYTES', 'not base64!', /is not base64/],
    [servers, 'date', '03/04/2027', /is not a date such as/],
    [servers, 'date', '2027-02-30', /2027-02-30/],
    [['mariadb'], 'bit(8)', 'a', /is not an unsigned integer/],
    [['mariadb'], 'bit(8)', 256, /too long/],
    [servers, 'varchar(3)', 'four', /too long/],
    [['sqlite'], 'decimal(40,10)', long, /more digits than SQLite keeps/],
  ];
  for (const [dialects, type, value, message] of rejectedCases) {
    if (!dialects.includes(fixture.dialect)) continue;
    test(`${type} rejects ${stringifyJson(value)}`, () =>
      expect(roundTrip(type, [value])).rejects.toMatchObject({
        name: 'DataError',
        message: expect.stringMatching(message),
      }));
  }

  test('a cursor beyond double precision skips nothing', async () => {
    const table = await fixture.createTable('id bigint primary key');
    await fixture.run(`insert into ${table} values (9007199254740992), (9007199254740993), (9007199254740994)`);
    const { start, getIds } = fixture.createAgent({ table, cursor: 'id', batch: 1 });
    const run = start();
    await run.waitForCount(3);
    await run.waitUntilIdle();
    expect(stringifyJson(getIds())).toBe('[9007199254740992,9007199254740993,9007199254740994]');
  });
}
