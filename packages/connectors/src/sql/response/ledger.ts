import { createHash } from 'node:crypto';
import { TargetError } from '../../connector.ts';
import type { Database } from '../database.ts';
import type { Session } from '../driver.ts';
import { quoteTable } from '../table.ts';

/** A cluster that is restored from a backup of up to this age still finds what it had delivered. */
const RETENTION_DAYS = 30;
const PRUNE_BATCH_SIZE = 500;
const CUTOFF_SQL = {
  postgres: `current_timestamp - interval '${RETENTION_DAYS} days'`,
  mysql: `current_timestamp - interval ${RETENTION_DAYS} day`,
  sqlite: `datetime('now', '-${RETENTION_DAYS} days')`,
};

/**
 * Probes before it creates, so that a user without the CREATE privilege can use an existing ledger. Resolves with the error if this
 * user cannot create or write the ledger, and rejects on a transient error.
 */
export async function ensureLedger(database: Database, name: string): Promise<TargetError | undefined> {
  const { driver } = database;
  const table = quoteTable(name, driver);
  const run = (sql: string): Promise<unknown> => database.use(undefined, (session) => session.query(sql));
  const probeLedger = (): Promise<unknown> =>
    run(`insert into ${table} (delivery) select delivery from ${table} where 1 = 0`);
  const timestampType = { postgres: 'timestamptz', mysql: 'datetime', sqlite: 'text' }[driver.name];
  const create = `create table if not exists ${table} (delivery varchar(190) not null primary key,
    delivered_at ${timestampType} not null default current_timestamp)${driver.name === 'mysql' ? ' engine = InnoDB' : ''}`;
  const isPermanent = (error: unknown): error is TargetError =>
    error instanceof TargetError && !!error.advice.permanent;
  try {
    await probeLedger().catch(async (error: unknown) => {
      if (!isPermanent(error)) throw error;
      // Of two workers that create it at the same moment, PostgreSQL fails one.
      await run(create).then(probeLedger, (createError: unknown) =>
        probeLedger().catch(() => Promise.reject(createError)),
      );
    });
    return undefined;
  } catch (error) {
    if (isPermanent(error)) return error;
    throw error;
  }
}

/** Returns how many of `keys` are new. Blocks on the unique key while another attempt's transaction is open. */
export async function insertLedgerKeys(session: Session, name: string, keys: string[]): Promise<number> {
  const { driver } = session;
  const values = keys.map((_, index) => `(${driver.placeholder(index + 1)})`);
  const rows = `into ${quoteTable(name, driver)} (delivery) values ${values.join(',')}`;
  const sql = driver.name === 'mysql' ? `insert ignore ${rows}` : `insert ${rows} on conflict do nothing`;
  // A deep chain has a long id, which the column would truncate.
  const entries = keys.map((key) => (key.length > 190 ? createHash('sha256').update(key).digest('hex') : key));
  return (await session.query(sql, entries)).changed;
}

/** Deletes old entries, but none that an attempt may still check: a failed job can be retried after any time. */
export async function pruneLedger(
  database: Database,
  name: string,
  mayRepeat: (key: string) => Promise<boolean>,
): Promise<void> {
  const { driver } = database;
  const table = quoteTable(name, driver);
  const run = (sql: string, values: string[]) => database.use(undefined, (session) => session.query(sql, values));
  const page = `select delivery from ${table} where delivery > ${driver.placeholder(1)}
    and delivered_at < ${CUTOFF_SQL[driver.name]} order by delivery limit ${PRUNE_BATCH_SIZE}`;
  for (let after: string | undefined = ''; after !== undefined;) {
    const keys: string[] = (await run(page, [after])).rows.map(([key]) => String(key));
    const expiredKeys: string[] = [];
    for (const key of keys) if (!(await mayRepeat(key))) expiredKeys.push(key);
    const placeholders = expiredKeys.map((_, index) => driver.placeholder(index + 1));
    if (expiredKeys.length > 0)
      await run(`delete from ${table} where delivery in (${placeholders.join(',')})`, expiredKeys);
    after = keys[PRUNE_BATCH_SIZE - 1];
  }
}
