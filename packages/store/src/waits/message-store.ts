import { sql, type RawBuilder } from 'kysely';
import type { Database } from '../database/database.ts';
import { isInList, equalsByRange } from '../database/conditions.ts';
import { fromJson } from '../jobs/open-job.ts';

export interface Message {
  n: number;
  key: string;
  sender: string;
  createdAt: number;
  expiresAt: number;
}

/** A wait or a message to check at `checkAt`, with the oldest open wait and the oldest message for its key. */
export interface ScheduledCheck {
  n: number;
  checkAt: number;
  firstWait: number | null;
  firstMessage: number | null;
}

const COLUMNS = ['n', 'key', 'sender', 'created_at as createdAt', 'expires_at as expiresAt'] as const;

function selectOldestMatch(table: 'wait' | 'message', condition: RawBuilder<unknown>): RawBuilder<number | null> {
  return sql`(select other.n from ${sql.table(table)} as other
    where ${equalsByRange('other.match', sql`checked.match`)} and ${condition} order by other.match, other.n limit 1)`;
}

function parseKey<Row extends { key: string }>(row: Row): Row {
  return { ...row, key: fromJson<string>(row.key)! };
}

/** Unconsumed messages, and the queries that match them with waits. */
export class MessageStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the earliest `check_at` of all waits and messages. An idle leader polls this every second. */
  async getNextCheckAt(): Promise<number> {
    const { rows } = await sql<{ at: number | null }>`
      select min(check_at) as at from wait where check_at is not null
      union all select min(check_at) from message`.execute(this.#database.sql);
    return Math.min(...rows.map(({ at }) => at ?? Infinity));
  }

  /** Earliest first, including checks that are not due yet. */
  listChecks(table: 'wait' | 'message', count: number): Promise<ScheduledCheck[]> {
    return this.#database.sql
      .selectFrom(`${table as 'message'} as checked`)
      .select(['n', 'check_at as checkAt'])
      .select(selectOldestMatch('wait', sql`other.match is not null and other.status = 'open'`).as('firstWait'))
      .select(selectOldestMatch('message', sql`1 = 1`).as('firstMessage'))
      .where('check_at', 'is not', null)
      .orderBy('check_at')
      .limit(count)
      .execute();
  }

  /** By number. */
  async findByNumbers(numbers: number[]): Promise<Map<number, Message>> {
    if (numbers.length === 0) return new Map();
    const { sql: database, dialect } = this.#database;
    const rows = await database
      .selectFrom('message')
      .select(COLUMNS)
      .where(isInList(dialect, 'n', numbers))
      .execute();
    return new Map(rows.map((row) => [row.n, parseKey(row)]));
  }

  /** As JSON, by number. */
  async readBodies(numbers: number[]): Promise<Map<number, Uint8Array>> {
    if (numbers.length === 0) return new Map();
    const { sql: database, dialect } = this.#database;
    const rows = await database
      .selectFrom('message')
      .select(['n', 'body'])
      .where(isInList(dialect, 'n', numbers))
      .execute();
    return new Map(rows.map(({ n, body }) => [n, body]));
  }

  /** The oldest first. */
  async list(after: number, limit: number): Promise<Message[]> {
    const query = this.#database.reader.selectFrom('message').select(COLUMNS).where('n', '>', after);
    return (await query.orderBy('n').limit(limit).execute()).map(parseKey);
  }
}
