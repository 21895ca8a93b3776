import { isSharedSource } from '@yardmaster/protocol';
import type { Database } from '../database/database.ts';
import { countJobs } from '../history/job-counts.ts';

/** The unresolved failures of shared sources, including sources that no longer exist. */
export class UnresolvedStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Returns the jobs' sequence numbers, newest first. */
  async list(source: string | undefined, count: number, before: number | undefined): Promise<number[]> {
    const sources = source === undefined ? await this.#listFailingSources() : [source].filter(isSharedSource);
    if (sources.length === 0) return [];
    const rows = await this.#selectUnresolved(sources)
      .select('seq')
      .$if(before !== undefined, (query) => query.where('seq', '<', before!))
      .orderBy('seq', 'desc')
      .limit(count)
      .execute();
    return rows.map(({ seq }) => seq);
  }

  async countBySource(): Promise<Map<string, number>> {
    const sources = await this.#listFailingSources();
    if (sources.length === 0) return new Map();
    const rows = await this.#selectUnresolved(sources)
      .select(({ fn }) => ['profile', fn.countAll<number>().as('count')])
      .groupBy('profile')
      .execute();
    return new Map(rows.map(({ profile, count }) => [profile, count]));
  }

  async #listFailingSources(): Promise<string[]> {
    return [...(await countJobs(this.#database))].flatMap(([name, { failed }]) =>
      isSharedSource(name) && failed > 0 ? name : [],
    );
  }

  #selectUnresolved(sources: string[]) {
    return this.#database.reader.selectFrom('failure').where('profile', 'in', sources).where('resolved_at', 'is', null);
  }
}
