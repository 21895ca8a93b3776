export interface DiskList<Item> extends Iterable<Item> {
  push(item: Item): void;
  close(): void;
}

/** A list that spills to disk. SQLite stores an unnamed database in a temporary file that does not survive a crash. */
export async function createDiskList<Item>(): Promise<DiskList<Item>> {
  const { default: Sqlite } = await import('better-sqlite3');
  const connection = new Sqlite('').exec('create table list (item text); begin');
  const insert = connection.prepare('insert into list values (?)');
  return {
    push: (item) => void insert.run(JSON.stringify(item)),
    *[Symbol.iterator]() {
      for (const item of connection.prepare<[], string>('select item from list').pluck().iterate())
        yield JSON.parse(item) as Item;
    },
    close: () => void connection.close(),
  };
}
