import { getKindSpec, RequestError, type Definition, type DefinitionKind } from '@yardmaster/protocol';
import { addAuditEntries, type AuditEntry } from '../access/audit.ts';
import { advanceCounter, readCounter } from '../counters/counters.ts';
import { runFenced } from '../cluster/fencing.ts';
import type { Database, Trx } from '../database/database.ts';
import type { Tables } from '../database/tables.ts';

interface DefinitionRef {
  kind: DefinitionKind;
  name: string;
}

/**
 * Renames switches when a new version replaces `version`, in the transaction of that save. Resolves with the new name
 * for each of `blockKeys` that changes, or `undefined` for one to delete.
 */
export type MoveSwitches = (
  blockKeys: string[],
  version: number,
  readSource: (version: number) => Promise<string | undefined>,
) => Promise<Map<string, string | undefined>>;

export type DefinitionChange = DefinitionRef & {
  /** The expected current version, or 0 if the definition must not exist. */
  ifVersion?: number;
} & (
    | { action: 'save'; source: string; enabled?: boolean; moveSwitches?: MoveSwitches }
    | { action: 'switch'; enabled: boolean }
    | { action: 'delete' }
  );

export interface ChangeResult extends DefinitionRef {
  version: number;
  result: 'created' | 'changed' | 'unchanged';
}

/** Builds the audit entry for a change. It is written in the same transaction. */
export type ChangeAudit = (change: DefinitionChange, result: ChangeResult) => AuditEntry;

export interface StoredDefinition extends Definition {
  deleted: boolean;
  author: string;
  savedAt: number;
}

export type DefinitionVersion = Pick<StoredDefinition, 'version' | 'source' | 'author' | 'savedAt'>;

const VERSION_COLUMNS = ['v.version', 'v.source', 'v.author', 'v.created_at as savedAt'] as const;

async function moveSwitches(
  trx: Trx,
  { kind, name }: DefinitionRef,
  replacedVersion: number,
  move: MoveSwitches,
  switches: Tables['switched_off'][],
): Promise<void> {
  const blockKeys = switches.map(({ gate: blockKey }) => blockKey);
  const newNames = await move(blockKeys, replacedVersion, async (version) => {
    const query = trx.selectFrom('definition_version').select('source');
    return (await query.where((where) => where.and({ kind, name, version })).executeTakeFirst())?.source;
  });
  if (newNames.size === 0) return;
  await trx
    .deleteFrom('switched_off')
    .where('gate', 'in', [...newNames.keys()])
    .execute();
  const moved = switches.flatMap((row) => {
    const blockKey = newNames.get(row.gate);
    return blockKey === undefined ? [] : [{ ...row, gate: blockKey }];
  });
  if (moved.length > 0) await trx.insertInto('switched_off').values(moved).execute();
}

/** The definitions of all kinds. Every change raises the cluster's revision. */
export class DefinitionStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  readRevision(): Promise<number> {
    return readCounter(this.#database.sql, 'revision');
  }

  /** Returns the changes after `knownRevision`, including deletions, and the current revision. */
  async readChangesSince(knownRevision: number): Promise<{ revision: number; changed: StoredDefinition[] }> {
    const revision = await this.readRevision();
    const rows = await this.#selectCurrent(this.#database.sql).where('d.revision', '>', knownRevision).execute();
    return {
      revision,
      changed: rows.map((row) => ({ ...row, enabled: row.enabled === 1, deleted: row.deleted === 1 })),
    };
  }

  /** Newest first. */
  listVersions(
    kind: DefinitionKind,
    name: string,
    limit: number,
    before = Number.MAX_SAFE_INTEGER,
  ): Promise<DefinitionVersion[]> {
    return this.#database.sql
      .selectFrom('definition_version as v')
      .select(VERSION_COLUMNS)
      .where((where) => where.and({ kind, name }))
      .where('version', '<', before)
      .orderBy('version', 'desc')
      .limit(limit)
      .execute();
  }

  async findVersion(kind: DefinitionKind, name: string, version: number): Promise<DefinitionVersion | undefined> {
    const [found] = await this.listVersions(kind, name, 1, version + 1);
    return found?.version === version ? found : undefined;
  }

  /** Applies `changes` atomically. */
  change(
    leader: string,
    author: string,
    changes: DefinitionChange[],
    audit?: ChangeAudit,
  ): Promise<{ revision: number; results: ChangeResult[] }> {
    return runFenced(this.#database, leader, async (trx) => {
      const revision = await advanceCounter(trx, 'revision');
      const results: ChangeResult[] = [];
      const switches = await trx.selectFrom('switched_off').selectAll().execute();
      for (const change of changes) results.push(await this.#apply(trx, author, revision, change, switches));
      const entries = results.flatMap((changeResult, index) =>
        audit && changeResult.result !== 'unchanged' ? audit(changes[index]!, changeResult) : [],
      );
      if (entries.length > 0) await addAuditEntries(this.#database, trx, entries);
      return { revision, results };
    });
  }

  #selectCurrent(sql: Database['sql']) {
    return sql
      .selectFrom('definition as d')
      .innerJoin('definition_version as v', (join) =>
        join.onRef('v.kind', '=', 'd.kind').onRef('v.name', '=', 'd.name').onRef('v.version', '=', 'd.version'),
      )
      .select(['d.kind', 'd.name', 'd.enabled', 'd.deleted', ...VERSION_COLUMNS]);
  }

  async #apply(
    trx: Trx,
    author: string,
    revision: number,
    change: DefinitionChange,
    switches: Tables['switched_off'][],
  ): Promise<ChangeResult> {
    const { kind, name } = change;
    const last = await this.#selectCurrent(trx)
      .where('d.kind', '=', kind)
      .where('d.name', '=', name)
      .executeTakeFirst();
    const current = last?.deleted ? undefined : last;
    if (!current && change.action !== 'save') throw new RequestError(404, `there is no ${kind} "${name}"`);
    if (change.ifVersion !== undefined && change.ifVersion !== (current?.version ?? 0)) {
      throw new RequestError(
        412,
        current
          ? `${current.author} has saved version ${current.version} of the ${kind} "${name}" in the meantime`
          : `the ${kind} "${name}" has been deleted in the meantime`,
      );
    }

    const isNewVersion = change.action === 'save' && change.source !== current?.source;
    const version = (last?.version ?? 0) + (isNewVersion ? 1 : 0);
    const requestedEnabled = change.action === 'delete' ? undefined : change.enabled;
    const enabled = (requestedEnabled ?? current?.enabled ?? true) ? 1 : 0;
    if (!isNewVersion && change.action !== 'delete' && enabled === current?.enabled) {
      return { kind, name, version, result: 'unchanged' };
    }

    if (getKindSpec(kind).isSecret && change.action !== 'switch') {
      // The history must not retain the value of a replaced or deleted secret.
      await trx
        .updateTable('definition_version')
        .set({ source: '' })
        .where((where) => where.and({ kind, name }))
        .execute();
    }
    if (isNewVersion && last && change.moveSwitches && switches.length > 0) {
      await moveSwitches(trx, change, last.version, change.moveSwitches, switches);
    }
    if (isNewVersion) {
      await trx
        .insertInto('definition_version')
        .values({ kind, name, version, source: change.source, author, created_at: this.#database.now })
        .execute();
    }
    const row = { version, enabled, deleted: change.action === 'delete' ? 1 : 0, revision } as const;
    await trx
      .insertInto('definition')
      .values({ kind, name, ...row })
      .onConflict((conflict) => conflict.columns(['kind', 'name']).doUpdateSet(row))
      .execute();
    return { kind, name, version, result: current ? 'changed' : 'created' };
  }
}
