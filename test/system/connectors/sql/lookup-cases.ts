import { expect, test } from 'vitest';
import { checkDefinition } from '../../../../packages/engine/src/definitions/kinds.ts';
import { compileProfile } from '../../../../packages/engine/src/conversion/compile-profile.ts';
import {
  createTestLibrary,
  parseTestSpec,
  createTestPayloads,
} from '../../../../packages/engine/src/conversion/conversion.test-support.ts';
import type { SqlFixture } from './sql-fixture.ts';

export function defineLookupCases(fixture: SqlFixture) {
  async function createCustomerLookup(lookup: object, { connection = {}, ...profile }: Record<string, unknown> = {}) {
    const table = await fixture.createTable('code varchar(20), name varchar(20)');
    await fixture.insert(table, [
      ['007', 'Acme'],
      ['7', 'Birch'],
      ['two', 'Cedar'],
      ['two', 'Delta'],
    ]);
    const { url, password } = fixture.server.options();
    const library = createTestLibrary({
      connections: {
        shop: JSON.stringify({
          name: 'shop',
          type: 'sql',
          options: { url, password: '${secrets.DB}', ...(connection as object) },
        }),
      },
      secrets: { DB: password ?? '' },
    });
    const query = `select name from ${table} where code = :code order by name`;
    const steps = [{ lookup: { connection: 'shop', query, params: { code: 'record.buyer' }, ...lookup } }];
    const source = JSON.stringify({
      name: 'orders',
      read: { format: 'csv' },
      steps,
      write: { format: 'jsonl' },
      ...profile,
    });
    const problems = checkDefinition('profile', source, { library }).problems.map(({ message }) => message);
    const [compiled, payloads] = [
      problems.length === 0 && compileProfile(parseTestSpec(source), library),
      createTestPayloads(),
    ];
    const run = async (...buyers: string[]) => {
      const input = Buffer.from(['buyer', ...buyers].join('\n'));
      const { output, error } = await compiled.convert({ id: '1', attempt: 1, node: 'test', input, payloads });
      return (
        error ??
        String(payloads.getBytes(output))
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line))
      );
    };
    return { table, run, problems };
  }

  test.each([
    [
      {},
      ['007', '7'],
      [
        { buyer: '007', name: 'Acme' },
        { buyer: '7', name: 'Birch' },
      ],
    ],
    [{ missing: null }, [`' or ''='`], [{ buyer: `' or ''='`, name: null }]],
    [{ missing: 'drop', into: 'who' }, ['x', '7'], [{ buyer: '7', who: { name: 'Birch' } }]],
    [
      { rows: 'all', into: 'who' },
      ['x', 'two'],
      [
        { buyer: 'x', who: [] },
        { buyer: 'two', who: [{ name: 'Cedar' }, { name: 'Delta' }] },
      ],
    ],
    [
      {},
      ['7', 'x'],
      { kind: 'data', line: 3, message: expect.stringContaining('step 1 (lookup): no row matches ["x"]') },
    ],
    [{}, ['two'], { kind: 'data', line: 2, message: expect.stringContaining('2 rows match') }],
    [{ query: 'select * from nowhere' }, ['7'], { kind: 'profile', message: expect.stringContaining('nowhere') }],
    [{ params: {} }, ['7'], { kind: 'profile', message: expect.stringContaining(':code, which "params" lacks') }],
  ])('a lookup with %o of %o', async (lookup, buyers, expected) => {
    expect(await (await createCustomerLookup(lookup)).run(...buyers)).toEqual(expected);
  });

  test.each([
    [undefined, 'Elm'],
    ['1h', 'Birch'],
  ])('with cache %s, the next job sees %s', async (cache, name) => {
    const { run, table } = await createCustomerLookup({ cache });
    await run('7');
    await fixture.run(`update ${table} set name = 'Elm'`);
    expect(await run('7')).toEqual([{ buyer: '7', name }]);
  });

  test('a job queries once for equal parameters', async () => {
    const random = fixture.dialect === 'mariadb' ? 'rand()' : 'random()';
    const records = await (
      await createCustomerLookup({ query: `select ${random} as drawn where :code <> ''` })
    ).run('a', 'b', 'a');
    expect(records.map(({ drawn }) => String(drawn) === String(records[0].drawn))).toEqual([true, false, true]);
  });

  test('an unreachable database throws, and does not fail the job permanently', async () => {
    const { run } = await createCustomerLookup({}, { connection: { url: `${fixture.server.options().url}_missing` } });
    await expect(run('7')).rejects.toThrow('Cannot connect');
  });

  test("a lookup's configuration errors are found before it runs", async () => {
    expect((await createCustomerLookup({ connection: 'shpo' })).problems).toEqual([
      expect.stringContaining('did you mean "shop"'),
    ]);
    expect((await createCustomerLookup({ rows: 'all' })).problems).toEqual([
      expect.stringContaining('a list needs "into"'),
    ]);
  });
}
