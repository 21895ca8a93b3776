import type { Batch, Value } from '../database/batch.ts';
import { statements, type StatementName } from '../database/statements.ts';
import type { Tables } from '../database/tables.ts';
import { ScopeCounts } from '../waits/scope-counts.ts';

export type JobCounts = Omit<Tables['tally'], 'profile' | 'writer'>;

export type PendingWork = Record<'turns' | 'scopes' | 'waits', boolean>;

const STATEMENT_NAMES = Object.keys(statements) as StatementName[];

/** The rows of one commit, grouped by statement. */
export class CommitRows {
  #values: Partial<Record<StatementName, Value[]>> = {};
  #keyed: Partial<Record<StatementName, Map<Value, Value[]>>> = {};
  #jobCounts = new Map<string, JobCounts>();
  #scopes: ScopeCounts | undefined;
  #writer: string;

  constructor(writer: string) {
    this.#writer = writer;
  }

  /** Returns the flat value list of `statement`. Callers append a row's values to it. */
  getValues(statement: StatementName): Value[] {
    return (this.#values[statement] ??= []);
  }

  /** Only the last `row` with a given first value is written: PostgreSQL cannot upsert a row twice in one statement. */
  put(statement: StatementName, row: Value[]): void {
    (this.#keyed[statement] ??= new Map()).set(row[0]!, row);
  }

  getJobCounts(profile: string): JobCounts {
    let counts = this.#jobCounts.get(profile);
    if (!counts)
      this.#jobCounts.set(
        profile,
        (counts = { open: 0, waiting: 0, succeeded: 0, failed: 0, cancelled: 0, run_ms: 0 }),
      );
    return counts;
  }

  get jobCounts(): ReadonlyMap<string, JobCounts> {
    return this.#jobCounts;
  }

  get scopes(): ScopeCounts {
    return (this.#scopes ??= new ScopeCounts());
  }

  /** What the leader must process once these rows are written. `turns` means new ordering entries. */
  get pendingWork(): PendingWork {
    const { addTurn, addWait, addMessage } = this.#values;
    return { turns: !!addTurn, scopes: this.#scopes?.canCompleteScope ?? false, waits: !!(addWait ?? addMessage) };
  }

  toBatch(): Batch {
    if (this.#scopes) this.#values.addScope = this.#scopes.values();
    for (const [profile, counts] of this.#jobCounts)
      this.put('addTally', [profile, this.#writer, ...Object.values(counts)]);
    const batch: Batch = [];
    for (const name of STATEMENT_NAMES) {
      const keyed = this.#keyed[name];
      const values = keyed ? [] : this.#values[name];
      // Several times as fast as `flat`.
      if (keyed) for (const row of keyed.values()) values!.push(...row);
      if (values?.length) batch.push([name, values]);
    }
    return batch;
  }
}
