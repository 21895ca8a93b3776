// Runs the real SQLite code on an in-memory database, with simulated latency, lost requests and lost responses.
import { EventEmitter } from 'node:events';
import { syncBuiltinESMExports } from 'node:module';
import threads from 'node:worker_threads';
import { decodeObjects, unpack } from '@yardmaster/protocol';
import Sqlite from 'better-sqlite3';
import { isBlocked } from './network.ts';
import { formatForTrace, simulator } from './simulator.ts';

export const DATABASE = 'database';
/** Simulates the PostgreSQL timeout that aborts the idle transaction of a frozen node. */
const IDLE_TRANSACTION_MS = 3000;
const TIMEOUT_MS = 2000;

type Request = { text: string; parameters: unknown[] } | ArrayBuffer | 'close';
type QueryResult = { changes?: number; error?: string };
type Connection = { isBroken: boolean };

const TIMED_OUT: QueryResult = { error: 'the query timed out' };

export class SimulatedDatabase {
  isDown = false;
  /** Called with each group commit after it is written or rejected. */
  onBatch: (writer: string, answer: QueryResult) => void = () => {};
  #sqlite!: Sqlite.Database;
  #serve!: (request: Request) => void;
  #result!: QueryResult;
  #lockOwner: Connection | undefined;
  #lockedAt = 0;
  #waiting: (() => void)[] = [];

  /** Loads a new instance of the SQLite thread module in this thread. */
  async open(name: string) {
    const pragma = Reflect.get(Sqlite.prototype, 'pragma');
    const adopt = (sqlite: Sqlite.Database) => (this.#sqlite = sqlite);
    Sqlite.prototype.pragma = function (this: Sqlite.Database, ...values: [string]) {
      return pragma.apply(adopt(this), values);
    };
    Object.assign(threads, {
      workerData: { file: ':memory:' },
      parentPort: {
        on: (_event: string, serve: never) => (this.#serve = serve),
        postMessage: (answer: QueryResult) => (this.#result = answer),
      },
      Worker: FakeSqliteThread.bind(undefined, this),
    });
    syncBuiltinESMExports();
    await import(`../../packages/store/src/database/sqlite-thread.ts?${name}`);
    Sqlite.prototype.pragma = pragma;
    this.#sqlite.function('unixepoch', { varargs: true }, () => (simulator.date + 0.5) / 1000);
    return this;
  }

  close() {
    this.#sqlite.close();
  }

  query = (text: string, ...parameters: unknown[]) => {
    this.#serve({ text, parameters });
    if (this.#result.error) throw new Error(this.#result.error);
    if (!(this.#result instanceof ArrayBuffer)) return [];
    return decodeObjects(...unpack<[string[], never[]]>(Buffer.from(this.#result))) as Record<string, never>[];
  };

  get isInTransaction() {
    return this.#lockOwner !== undefined;
  }

  crash() {
    this.isDown = true;
    if (this.#lockOwner) this.disconnect(this.#lockOwner);
  }

  /** Rolls back the open transaction of `connection`, if any. */
  disconnect(connection: Connection) {
    if (this.#lockOwner !== connection) return;
    this.#sqlite.exec('rollback');
    connection.isBroken = true;
    this.#releaseLock();
  }

  execute(connection: Connection, request: Request, reply: (answer: QueryResult) => void) {
    if (this.#lockOwner && this.#lockOwner !== connection)
      return void this.#waiting.push(() => this.execute(connection, request, reply));
    if (this.isDown || connection.isBroken) return reply({ error: 'the connection was terminated' });
    this.#serve(request);
    const answer = this.#result;
    if (request instanceof ArrayBuffer) {
      const [writer, serial, batch] = unpack<[string, number, unknown]>(Buffer.from(request));
      if (simulator.isTracing)
        simulator.trace(`commit ${serial} of ${writer}: ${answer.error ?? formatForTrace(batch)}`);
      this.onBatch(writer, answer);
    }
    if (this.#sqlite.inTransaction) this.#acquireLock(connection);
    else this.#releaseLock();
    reply(answer);
  }

  #acquireLock(connection: Connection) {
    this.#lockOwner = connection;
    const since = (this.#lockedAt = simulator.now);
    simulator.schedule(
      IDLE_TRANSACTION_MS,
      simulator.externalProcess,
      () => this.#lockedAt === since && this.disconnect(connection),
    );
  }

  #releaseLock() {
    this.#lockOwner = undefined;
    for (const retry of this.#waiting.splice(0)) simulator.schedule(0, simulator.externalProcess, retry);
  }
}

/** Replaces the worker thread of a node's SQLite connection. */
class FakeSqliteThread extends EventEmitter {
  #instance = simulator.current;
  #connection: Connection = { isBroken: false };
  private readonly database: SimulatedDatabase;

  constructor(database: SimulatedDatabase) {
    super();
    this.database = database;
    this.#instance.exitHandlers.add((silently) => silently || database.disconnect(this.#connection));
  }

  postMessage(request: Request) {
    const { database } = this;
    const instance = this.#instance;
    const connection = this.#connection;
    if (request === 'close') return simulator.schedule(0, instance, () => this.emit('exit'));
    let isAnswered = false;
    const answer = (message: QueryResult) => {
      if (isAnswered) return;
      isAnswered = true;
      if ((connection.isBroken && message.error) || message === TIMED_OUT) this.#connection = { isBroken: false };
      if (message === TIMED_OUT) database.disconnect(connection);
      this.emit('message', message);
    };
    const timeOut = (ms: number) => simulator.schedule(ms, instance, () => answer(TIMED_OUT));
    if (isBlocked(instance.name, DATABASE)) return timeOut(TIMEOUT_MS);

    // The request times out, but the statement still executes, before or long after the timeout.
    const isTimedOut = simulator.shouldInjectError() || isBlocked(DATABASE, instance.name);
    if (isTimedOut) timeOut(simulator.random.between(0, simulator.random.pick([20, TIMEOUT_MS])));
    const delayMs =
      isTimedOut && simulator.random.chance(0.3)
        ? simulator.random.between(0, TIMEOUT_MS)
        : simulator.sampleLatency() / 2;
    simulator.schedule(delayMs, simulator.externalProcess, () =>
      database.execute(connection, request, (message) => {
        if (isAnswered || instance.isDead) database.disconnect(connection);
        else if (!isTimedOut) simulator.schedule(simulator.sampleLatency() / 2, instance, () => answer(message));
      }),
    );
  }
}
