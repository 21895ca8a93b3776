import { createWriteStream, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspectBackup, openStore, restoreBackup, takeBackup } from '@yardmaster/store';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { migrations } from '../../../../packages/store/src/migrations/migrate.ts';
import { DATABASES } from '../../../support/cluster.ts';
import { createDatabase } from '../../../support/postgres.ts';
import { createTempDirectory } from '../../../support/servers.ts';

/** Every other table must be restored unchanged. List only state that a restored cluster must not have. */
const NOT_COPIED = ['migration', 'node', 'writer', 'payload_hold', 'payload_chunk'];
/** A restore inserts or updates rows in these tables. The other tests in this directory cover them. */
const CHANGED = ['counter', 'event', 'lease', 'payload'];

async function createStorage(dialect) {
  const { path: data, remove } = createTempDirectory();
  onTestFinished(remove);
  const database = dialect === 'postgres' ? await createDatabase(process.env.TEST_POSTGRES!) : join(data, 'jobs.db');
  return { database, data, file: join(data, 'all.backup') };
}

async function open(storage) {
  const store = await openStore({ ...storage, role: 'worker' });
  onTestFinished(() => store.close());
  return store.database.sql;
}

const writeBackup = (storage) => takeBackup(storage, createWriteStream(storage.file), { release: 'test' });

/** Inserts two rows in each table of the schema: one with edge-case values, and one with every allowed null. */
async function fillTables(database) {
  const tables = (await database.introspection.getTables()).filter(({ name }) => !NOT_COPIED.includes(name));
  let count = 0;
  const createValue = ({ dataType }) => {
    count++;
    if (/^int/i.test(dataType)) return 2 ** 52 + count;
    if (/blob|bytea/i.test(dataType)) return Buffer.from(count % 2 ? [0, 255, count % 256] : []);
    if (/text/i.test(dataType)) return `${count} 'ü" \\ 😀\n`;
    throw new Error(`a backup has not been tried with a column of the type ${dataType}`);
  };
  for (const { name, columns } of tables.filter((table) => !CHANGED.includes(table.name))) {
    const row = (nulls) =>
      Object.fromEntries(
        columns.map((column) => [
          column.name,
          nulls && column.isNullable && column !== columns[0] ? null : createValue(column),
        ]),
      );
    await database
      .insertInto(name)
      .values([row(false), row(true)])
      .execute();
  }
  return tables.map(({ name }) => name).filter((name) => !CHANGED.includes(name));
}

async function readTables(database, tables) {
  const contents = {};
  const toPlainValue = (value) => (value instanceof Uint8Array ? [...value] : value);
  for (const table of tables) {
    const rows = await database.selectFrom(table).selectAll().execute();
    contents[table] = rows
      .map((row) =>
        JSON.stringify(
          Object.entries(row)
            .map(([name, value]) => [name, toPlainValue(value)])
            .sort(),
        ),
      )
      .sort();
  }
  return contents;
}

const DIRECTIONS = DATABASES.flatMap((from) => DATABASES.map((to) => [from, to]));

test.each(DIRECTIONS)('every column of every table goes from %s to %s unchanged', async (from, to) => {
  const [source, target] = [await createStorage(from), await createStorage(to)];
  const original = await open(source);
  const tables = await fillTables(original);
  expect(tables.length).toBeGreaterThan(30);
  await sql`create table bookkeeping (n integer)`.execute(original);
  await sql`insert into bookkeeping values (1)`.execute(original);
  await writeBackup(source);
  await restoreBackup(source.file, target);
  const restored = await open(target);
  expect(await readTables(restored, tables)).toEqual(await readTables(original, tables));

  const entry = { at: 1, actor: 'a', topic: 't', action: 'a', subject: 's' };
  expect((await restored.insertInto('audit').values(entry).returning('id').executeTakeFirst()).id).toBeGreaterThan(
    2 ** 52,
  );
});

test.each(DATABASES)(
  'a later release backs up %s without migrating it, and migrates what it restores',
  async (dialect) => {
    const [source, target] = [await createStorage(dialect), await createStorage(dialect)];
    const original = await open(source);
    await original.insertInto('agent_cursor').values({ profile: 'orders', value: '17' }).execute();
    const next = () => [
      'alter table agent_cursor rename column value to place',
      "update agent_cursor set place = place || '!'",
    ];
    migrations.push(Object.assign(next, { breaksOlderNodes: true }));
    onTestFinished(() => void (migrations.at(-1) === next && migrations.pop()));

    await writeBackup(source);
    expect(await original.selectFrom('agent_cursor').selectAll().execute()).toEqual([
      { profile: 'orders', value: '17' },
    ]);
    await restoreBackup(source.file, target);
    const restored = await open(target);
    expect(await restored.selectFrom('agent_cursor').selectAll().execute()).toEqual([
      { profile: 'orders', place: '17!' },
    ]);

    await writeBackup(target);
    migrations.pop();
    await expect(inspectBackup(target.file)).rejects.toThrow(/knows only/);
  },
);

test('no cut and no changed byte of a backup goes unnoticed', async () => {
  const storage = await createStorage('sqlite');
  await open(storage);
  await writeBackup(storage);
  const whole = readFileSync(storage.file);
  await inspectBackup(storage.file);
  // The first ten bytes are the gzip header, whose time and OS fields are not checked.
  for (let offset = 10; offset < whole.length; offset++) {
    for (const bytes of [whole.subarray(0, offset), whole.with(offset, whole[offset] ^ 0xff)]) {
      writeFileSync(storage.file, bytes);
      await expect(inspectBackup(storage.file)).rejects.toThrow(/is (cut off|damaged|not a Yardmaster backup)/);
    }
  }
});
