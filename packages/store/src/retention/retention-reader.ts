import { sql } from 'kysely';
import type { Database } from '../database/database.ts';
import { isInList, joinWithOr } from '../database/conditions.ts';
import { selectInSequence } from '../jobs/sequence-query.ts';
import { CHAIN_TABLES } from './table-retention.ts';

/** A job has an input until its payloads are purged. */
const HAS_PAYLOADS = sql<number>`case when job.input is null and job.input_ref is null then 0 else 1 end`;

export interface RetentionCandidate {
  seq: number;
  chain: number;
  createdAt: number;
  hasPayloads: number;
}

/** The jobs that one profile has in one chain. */
export interface ChainPart {
  chain: number;
  profile: string;
  jobs: number;
  /** The number of jobs that are unfinished or match a `retainWhile` condition. */
  holding: number;
  endedAt: number;
  hasPayloads: number;
  /** The total size of the inline payloads. */
  bytes: number;
}

/** The reads of retention. They need no index on time, since sequence numbers increase with it. */
export class RetentionReader {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the jobs of `profile` with `seq` above `after`, oldest first. */
  listJobsAfter(profile: string, after: number, limit: number): Promise<RetentionCandidate[]> {
    return this.#database.withIndexScans('reader', (reader) =>
      selectInSequence(reader, this.#database.dialect, profile, after)
        .select(['seq', sql<number>`coalesce(root, seq)`.as('chain'), 'created_at as createdAt'])
        .select(HAS_PAYLOADS.as('hasPayloads'))
        .limit(limit)
        .execute(),
    );
  }

  /** Uses one statement, so that each chain is read from one snapshot. */
  async readChainParts(roots: number[]): Promise<ChainPart[]> {
    const retainConditions = CHAIN_TABLES.map(({ table, by, retainWhile: retainConditions }) => {
      if (retainConditions === undefined) return false;
      const isRetained = sql<boolean>`(select 1 from ${sql.table(table)} where ${sql.ref(`${table}.${by}`)} = job.seq and (${sql.raw(retainConditions)}) limit 1) is not null`;
      return by === 'seq' ? isRetained : sql<boolean>`(job.root is null and ${isRetained})`;
    });
    const columns = sql`coalesce(root, seq) as chain, profile, ${HAS_PAYLOADS} as has_payloads,
      (select ended_at from outcome where outcome.seq = job.seq) as ended_at,
      case when ${joinWithOr(retainConditions)} then 1 else 0 end as held,
      coalesce(length(input), 0) + coalesce((select length(output) from outcome where outcome.seq = job.seq), 0) as bytes`;
    const { rows } = await sql<ChainPart>`
      select chain, profile, count(*) as jobs, count(*) - count(ended_at) + sum(held) as holding,
        coalesce(max(ended_at), 0) as "endedAt", max(has_payloads) as "hasPayloads", sum(bytes) as bytes
      from (${this.#selectChainJobs(roots, columns)}) as member group by chain, profile`.execute(this.#database.reader);
    return rows;
  }

  /** Returns the sequence numbers of all jobs in the chains `roots`. */
  async listSequenceNumbers(roots: number[]): Promise<number[]> {
    const { rows } = await this.#selectChainJobs<{ seq: number }>(roots, sql`seq`).execute(this.#database.reader);
    return rows.map(({ seq }) => seq);
  }

  /** Returns the descendants of `root` with ids above `after`, ordered by id. */
  listChildren(root: number, after: string, limit: number): Promise<{ seq: number; id: string }[]> {
    return this.#database.reader
      .selectFrom('job')
      .select(['seq', 'child_id as id'])
      .$narrowType<{ id: string }>()
      .where('root', '=', root)
      .where('child_id', '>', after)
      .orderBy('child_id')
      .limit(limit)
      .execute();
  }

  /** Returns the `roots` that retention has not started on. It purges the root job's payloads first. */
  async findIntactChains(roots: number[]): Promise<Set<number>> {
    const rows = await this.#database.sql
      .selectFrom('job')
      .select('seq')
      .where(isInList(this.#database.dialect, 'job.seq', roots))
      .where(HAS_PAYLOADS, '=', sql.lit(1))
      .execute();
    return new Set(rows.map(({ seq }) => seq));
  }

  #selectChainJobs<Row>(roots: number[], columns: ReturnType<typeof sql>) {
    const { dialect } = this.#database;
    return sql<Row>`select ${columns} from job where ${isInList(dialect, 'job.seq', roots)}
      union all select ${columns} from job where job.root is not null and ${isInList(dialect, 'job.root', roots)}`;
  }
}
