import { parseJson } from '@yardmaster/formats';
import { onTestFinished } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../../packages/connectors/src/memory.test-support.ts';
import { sqlAgent } from '../../../../packages/connectors/src/sql/agent/agent.ts';
import { sqlResponse } from '../../../../packages/connectors/src/sql/response/response.ts';
import type { Client, TestDatabase } from '../support/databases.ts';

const TYPES = {
  postgres: { TIME: 'timestamptz', LONG: 'text', SERIAL: 'serial', BYTES: 'bytea' },
  mariadb: { TIME: 'datetime(6)', LONG: 'longtext', SERIAL: 'integer auto_increment', BYTES: 'blob' },
  sqlite: { TIME: 'text', LONG: 'text', SERIAL: 'integer', BYTES: 'blob' },
};

/** One database under test, with the same interface for all three dialects. */
export class SqlFixture {
  server!: TestDatabase;
  #client!: Client;
  #tableCount = 0;
  readonly dialect: keyof typeof TYPES;

  constructor(dialect: keyof typeof TYPES) {
    this.dialect = dialect;
  }

  async open(server: TestDatabase) {
    this.server = server;
    this.#client = await server.connect();
  }

  async close() {
    await this.#client.close();
    await this.server.stop();
  }

  run = (sql: string) => this.#client.run(sql);

  /** Opens another connection, for a transaction that stays open. */
  async openConnection() {
    const client = await this.server.connect();
    onTestFinished(() => client.close().then(() => {}));
    return client;
  }

  /** Creates a table and returns its name. Upper-case types are replaced with the dialect's, from `TYPES`. */
  async createTable(columns: string) {
    const name = `table_${++this.#tableCount}`;
    await this.run(`create table ${name} (${columns.replace(/\b[A-Z]{4,}\b/g, (type) => TYPES[this.dialect][type])})`);
    return name;
  }

  formatLiteral(value: unknown) {
    if (typeof value !== 'string') return JSON.stringify(value);
    return `'${(this.dialect === 'mariadb' ? value.replaceAll('\\', '\\\\') : value).replaceAll("'", "''")}'`;
  }

  insert(table: string, rows: unknown[][], client: Pick<Client, 'run'> = this) {
    const tuples = rows.map((row) => `(${row.map((value) => this.formatLiteral(value)).join()})`);
    return client.run(`insert into ${table} values ${tuples.join()}`);
  }

  /** Formats the epoch time `ms` plus `microseconds` for a `TIME` column. */
  formatTime(ms: number, microseconds = 0) {
    const text = new Date(ms + Math.floor(microseconds / 1000)).toISOString().replace('T', ' ').slice(0, 23);
    return `${text}${String(microseconds % 1000).padStart(3, '0')}${this.dialect === 'postgres' ? 'Z' : ''}`;
  }

  /** Creates an agent whose clock the test can advance. */
  createAgent(options: object) {
    const agentHost = new MemoryAgentHost();
    let [clockOffsetMs, pollCount] = [0, 0];
    agentHost.now = () => Date.now() + clockOffsetMs;
    const rows = () => agentHost.jobs.flatMap(({ body }) => parseJson(body.toString()) as Record<string, unknown>[]);
    const start = (overrides = {}) => {
      const run = agentHost.start(sqlAgent, { ...this.server.options(), every: '10ms', ...options, ...overrides });
      /** Resolves after two more polls, so that at least one began after the call. */
      const waitUntilIdle = () => ((pollCount = 0), run.until(() => ++pollCount > 3));
      return { ...run, waitUntilIdle, waitForCount: (count: number) => run.until(() => rows().length >= count) };
    };
    return {
      agentHost,
      start,
      rows,
      getIds: () => rows().map(({ id }) => id),
      advanceClock: (ms: number) => (clockOffsetMs += ms),
    };
  }

  createJob(options: object, records: unknown[], deliveryHost = new MemoryDeliveryHost()) {
    return deliveryHost.job(sqlResponse, { ...this.server.options(), ...options }, { records, body: '' });
  }

  deliver = (options: object, records: unknown[]) => this.createJob(options, records).deliver();

  /** Returns the rows of a query as arrays. */
  queryValues = async (sql: string) => (await this.run(sql)).map((row) => Object.values(row));
}
