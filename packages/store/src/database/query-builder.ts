import { Kysely, type DatabaseConnection, type Dialect, type Driver, type QueryResult } from 'kysely';
import type { Sql } from './database.ts';

export interface SessionResult {
  rows: unknown[];
  changes: number;
}

/** A connection that one caller uses exclusively until `release`. */
export interface Session {
  run(text: string, parameters?: readonly unknown[]): Promise<SessionResult>;
  release(): void;
}

class SessionConnection implements DatabaseConnection {
  readonly session: Session;

  constructor(session: Session) {
    this.session = session;
  }

  async executeQuery<Row>(query: { sql: string; parameters: readonly unknown[] }): Promise<QueryResult<Row>> {
    const { rows, changes } = await this.session.run(query.sql, query.parameters);
    return { rows: rows as Row[], numAffectedRows: BigInt(changes) };
  }

  streamQuery(): never {
    throw new Error('read in pages: an open cursor would hold a connection');
  }
}

/** Kysely's own drivers would run SQLite on the main thread, and reuse a PostgreSQL connection that has timed out. */
export function createQueryBuilder(
  dialect: Omit<Dialect, 'createDriver'>,
  begin: string,
  acquire: () => Promise<Session>,
): Sql {
  const driver: Driver = {
    init: async () => {},
    destroy: async () => {},
    acquireConnection: async () => new SessionConnection(await acquire()),
    releaseConnection: async ({ session }: SessionConnection) => session.release(),
    beginTransaction: async ({ session }: SessionConnection) => void (await session.run(begin)),
    commitTransaction: async ({ session }: SessionConnection) => void (await session.run('commit')),
    // The database may have rolled back already, and the original error must not be masked.
    rollbackTransaction: async ({ session }: SessionConnection) => void (await session.run('rollback').catch(() => {})),
  };
  return new Kysely({ dialect: { ...dialect, createDriver: () => driver } });
}
