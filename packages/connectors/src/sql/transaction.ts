import { DataError } from '@yardmaster/formats';
import { TRANSACTION_IDLE_TIMEOUT_MS, type Session } from './driver.ts';

/** The idle timeout before COMMIT. It expires before the default lease of a frozen node does. */
const COMMIT_IDLE_TIMEOUT_MS = 2000;
const KEEPALIVE_INTERVAL_MS = 500;

/**
 * The database rolls a transaction back once its client is idle for a few seconds, so a frozen node holds no locks.
 * A running node sends keepalives instead, for up to `timeoutMs` after its last statement.
 */
class KeepaliveSession implements Session {
  readonly driver: Session['driver'];
  readonly stream: Session['stream'];
  readonly #session: Session;
  readonly #timer: NodeJS.Timeout;
  #idleTimeoutMs = TRANSACTION_IDLE_TIMEOUT_MS;
  /** `undefined` while a statement runs. */
  #idleSince: number | undefined;
  #keepalive: Promise<unknown> | undefined;

  constructor(session: Session, timeoutMs: number) {
    this.#session = session;
    this.driver = session.driver;
    this.stream = (sql) => session.stream(sql);
    this.#timer = setInterval(() => {
      if (this.#idleSince === undefined || performance.now() - this.#idleSince > timeoutMs) return;
      // A failed keepalive stays in `#keepalive`, and fails the next statement.
      this.#keepalive ??= session
        .query(this.driver.setIdleTimeout(this.#idleTimeoutMs))
        .then(() => (this.#keepalive = undefined));
      this.#keepalive.catch(() => {});
    }, KEEPALIVE_INTERVAL_MS);
  }

  query: Session['query'] = async (sql, params) => {
    this.#idleSince = undefined;
    if (this.#keepalive) await this.#keepalive;
    const result = await this.#session.query(sql, params);
    this.#idleSince = performance.now();
    return result;
  };

  async setIdleTimeout(idleTimeoutMs: number): Promise<void> {
    await this.query(this.driver.setIdleTimeout((this.#idleTimeoutMs = idleTimeoutMs)));
  }

  stopKeepalives(): void {
    clearInterval(this.#timer);
  }
}

/**
 * Runs `operation` in a transaction. `authorizeCommit` runs last, while all locks are held, and prevents the commit by
 * rejecting. A `DataError` is returned after a rollback; after any other error the caller must close the connection.
 */
export async function runTransaction<T>(
  connection: Session,
  timeoutMs: number,
  operation: (session: Session) => Promise<T>,
  authorizeCommit?: () => Promise<unknown>,
): Promise<T | DataError> {
  const session = new KeepaliveSession(connection, timeoutMs);
  try {
    for (const statement of session.driver.begin(timeoutMs)) await session.query(statement);
    // A `DataError` is common, and leaves the connection usable.
    const result = await operation(session).catch((error: unknown) =>
      error instanceof DataError ? error : Promise.reject(error),
    );
    const isRejected = result instanceof DataError;
    if (!isRejected && authorizeCommit) {
      await session.setIdleTimeout(COMMIT_IDLE_TIMEOUT_MS);
      await authorizeCommit();
    }
    session.stopKeepalives();
    await session.query(isRejected ? 'rollback' : 'commit');
    const reset = session.driver.resetIdleTimeout?.(timeoutMs);
    // The outcome is final. If the connection has failed, the pool discards it.
    if (reset) await session.query(reset).catch(() => {});
    return result;
  } finally {
    session.stopKeepalives();
  }
}
