import type { Database, Sql } from '../database/database.ts';

export interface AuditEntry {
  actor: string;
  /** A topic and a verb, such as `profile.save`. */
  action: string;
  subject: string;
  detail?: string | null;
  address?: string | null;
}

export interface AuditFilter {
  actor?: string;
  /** A full action name, or only its topic. */
  action?: string;
  subject?: string;
}

export async function addAuditEntries({ now }: Database, trx: Sql, entries: AuditEntry[]): Promise<void> {
  const rows = entries.map(({ detail = null, address = null, ...entry }) => {
    return { ...entry, detail, address, at: now, topic: entry.action.split('.')[0]! };
  });
  await trx.insertInto('audit').values(rows).execute();
}

/** Records changes and payload reads, with their actors. */
export class AuditLog {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async add(entries: AuditEntry[]): Promise<void> {
    await addAuditEntries(this.#database, this.#database.sql, entries);
  }

  /** Newest first. */
  list(
    { actor, action, subject }: AuditFilter,
    limit: number,
    before = Number.MAX_SAFE_INTEGER,
  ): Promise<(Required<AuditEntry> & { id: number; at: number })[]> {
    return this.#database.reader
      .selectFrom('audit')
      .select(['id', 'at', 'actor', 'action', 'subject', 'detail', 'address'])
      .where((where) => where.and({ actor, subject, [action?.includes('.') ? 'action' : 'topic']: action }))
      .where('id', '<', before)
      .orderBy('id', 'desc')
      .limit(limit)
      .execute();
  }
}
