import { DataError, withLocation } from '@yardmaster/formats';
import { type Delivery, type Response, TargetError } from '../../connector.ts';
import { withTimeout } from '../../timeout.ts';
import { findBitParameters } from '../bit-parameters.ts';
import { Database, sqlConnection, usesFilesRoot } from '../database.ts';
import type { Column, Session } from '../driver.ts';
import { compileNamedStatement } from '../statement.ts';
import { Table } from '../table.ts';
import { toParameter, toUntypedParameter } from '../values.ts';
import { TransactionBatcher } from './transaction-batcher.ts';
import { ensureLedger, insertLedgerKeys, pruneLedger } from './ledger.ts';
import { responseOptions, type ResponseOptions } from './options.ts';
import { forEachRecord } from './records.ts';
import { TableWriter } from './writer.ts';

/** A connection pool and its cached metadata. */
interface Target {
  database: Database;
  ledgers: Map<string, Promise<TargetError | undefined>>;
  tables: Map<string, Table>;
  /** By statement. */
  bitParameters: Map<string, Map<number, Column>>;
  cachedAt: number;
  /** By the response's options. */
  batchers: Map<string, TransactionBatcher>;
}

/** A schema change is detected after this time, or at the next error. */
const METADATA_TTL_MS = 10_000;
const PRUNE_INTERVAL_MS = 6 * 3_600_000;
/** Covers a leader failover, and bounds how long a worker that is cut off from the cluster holds its locks. */
const OWNERSHIP_TIMEOUT_MS = 10_000;
const MAX_BATCHED_OUTPUT_BYTES = 64 * 1024;

/** By database and ledger. It outlives a `Target`, which is closed after an idle minute. */
const prunedAt = new Map<string, number>();

export const sqlResponse: Response<typeof responseOptions> = {
  type: 'sql',
  description: 'Writes the records into a database, in one transaction.',
  options: responseOptions,
  connection: sqlConnection,
  templates: {},
  readsRecords: true,
  usesFilesRoot,
  async deliver(options, delivery) {
    const { url, user, password, tls, timeout } = options;
    const connection = { url, user, password, tls, timeout };
    const target = delivery.shared<Target>(
      `sql ${JSON.stringify([connection, delivery.filesRoot])}`,
      () => ({
        database: new Database(connection, delivery.filesRoot, 'write'),
        ledgers: new Map(),
        tables: new Map(),
        bitParameters: new Map(),
        cachedAt: 0,
        batchers: new Map(),
      }),
      ({ database }) => database.close(),
    );
    const name = JSON.stringify(options);
    const batcher =
      target.batchers.get(name) ?? new TransactionBatcher((batch, signal) => write(target, options, batch, signal));
    target.batchers.set(name, batcher);
    // `replace` and `statement` could behave differently in a transaction with another job's records.
    const isBatchable = !options.replace && !options.statement && delivery.output.size <= MAX_BATCHED_OUTPUT_BYTES;
    return {
      note: `${target.database.label}: ${await (isBatchable ? batcher.add(delivery) : batcher.writeSingle(delivery))}`,
    };
  },
};

async function write(
  target: Target,
  options: ResponseOptions,
  batch: Delivery[],
  signal: AbortSignal,
): Promise<string[]> {
  if (performance.now() - target.cachedAt > METADATA_TTL_MS) clearMetadataCache(target);
  try {
    return await writeOnce(target, options, batch, signal);
  } catch (error) {
    clearMetadataCache(target);
    throw error;
  }
}

function pruneIfDue(database: Database, ledger: string, delivery: Delivery): void {
  const ledgerId = JSON.stringify([database.label, delivery.filesRoot, ledger]);
  if (performance.now() - (prunedAt.get(ledgerId) ?? -Infinity) < PRUNE_INTERVAL_MS) return;
  prunedAt.set(ledgerId, performance.now());
  // No delivery waits for this, and none fails because its user may not delete.
  pruneLedger(database, ledger, (key) => delivery.mayRepeat(key)).catch(() => {});
}

function clearMetadataCache(target: Target): void {
  target.ledgers.clear();
  target.tables.clear();
  target.bitParameters.clear();
  target.cachedAt = performance.now();
}

async function writeOnce(
  target: Target,
  options: ResponseOptions,
  batch: Delivery[],
  signal: AbortSignal,
): Promise<string[]> {
  const { database, ledgers } = target;
  if (!ledgers.has(options.ledger)) ledgers.set(options.ledger, ensureLedger(database, options.ledger));
  const ledgerError = await withTimeout(ledgers.get(options.ledger)!, database.label, options.timeout, signal);
  // A repeated upsert adds no row, so it also runs for a user who has no ledger.
  if (ledgerError && (!options.key || options.replace)) throw ledgerError;
  if (!ledgerError) pruneIfDue(database, options.ledger, batch[0]!);
  const keys = batch.map(({ key }) => key);
  return database.transaction(
    signal,
    async (session) => {
      if (ledgerError || (await insertLedgerKeys(session, options.ledger, keys)) === keys.length)
        return writeRecords(session, target, options, batch);
      if (batch.length > 1) throw new Error('some of these jobs were written before');
      return ['written by an earlier attempt'];
    },
    () => assertOwnership(batch, signal),
  );
}

/**
 * Fences the transaction. Every job is still this worker's while the locks are held, so whatever follows the loss of a
 * job (its redelivery, or the next job of its `orderBy` key) is serialized after this transaction.
 */
async function assertOwnership(batch: Delivery[], signal: AbortSignal): Promise<void> {
  const confirmations = Promise.all(batch.map((delivery) => delivery.assertOwnership()));
  await withTimeout(confirmations, 'the cluster', OWNERSHIP_TIMEOUT_MS, signal).catch((error: unknown) => {
    signal.throwIfAborted();
    if (!(error instanceof TargetError)) throw error;
    throw new TargetError(`the transaction was rolled back: ${error.message}`, { down: true });
  });
}

async function writeRecords(
  session: Session,
  { tables, bitParameters }: Target,
  options: ResponseOptions,
  batch: Delivery[],
): Promise<string[]> {
  if (options.statement)
    return [
      `${formatRecordCount(await runStatementPerRecord(session, options.statement, bitParameters, batch[0]!))} through the statement`,
    ];

  const described: Table[] = [];
  for (const { table: name = '' } of [options, ...(options.lines ?? [])]) {
    const table = tables.get(name) ?? (await Table.describe(session, name));
    tables.set(name, table);
    described.push(table);
  }
  const writer = new TableWriter(session, options, described[0]!, described.slice(1));
  const notes: string[] = [];
  for (const delivery of batch) {
    if (options.replace) await writer.clear(options.replace, delivery.records());
    notes.push(`${formatRecordCount(await writer.add(delivery.records()))} into ${options.table}`);
  }
  await writer.finish();
  return notes;
}

const formatRecordCount = (count: number): string => `${count} record${count === 1 ? '' : 's'}`;

async function runStatementPerRecord(
  session: Session,
  statement: string,
  bitParameters: Target['bitParameters'],
  delivery: Delivery,
): Promise<number> {
  const { sql, names } = compileNamedStatement(statement, session.driver);
  const columns = bitParameters.get(sql) ?? (await findBitParameters(session, sql));
  bitParameters.set(sql, columns);
  return forEachRecord(delivery.records(), async (fields, recordNumber) => {
    try {
      const missing = names.find((name) => !Object.hasOwn(fields, name));
      if (missing) throw new DataError(`the statement binds :${missing}, and there is no such field`);
      await session.query(
        sql,
        names.map((name, index) =>
          columns.has(index)
            ? toParameter(fields[name], columns.get(index)!, session.driver)
            : toUntypedParameter(fields[name]),
        ),
      );
    } catch (error) {
      throw withLocation(error, { text: `record ${recordNumber}` });
    }
  });
}
