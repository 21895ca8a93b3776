import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { CatalogBuilder, registerSecrets, addSharedSources, type Catalog } from '@yardmaster/engine';
import {
  DEFINITION_KINDS,
  getErrorMessage,
  getKindSpec,
  type DefinitionEffect,
  type DefinitionKind,
} from '@yardmaster/protocol';
import type { Store, StoredDefinition } from '@yardmaster/store';
import { syncKeyring } from '../security/cluster-secret.ts';
import { ErrorState, type Log } from '../log.ts';
import type { Keyring } from '../security/keyring.ts';

const RETRY_DELAY_MS = 250;

/** Keeps this node's copy of the definitions at the cluster's revision. */
export class CatalogSync extends EventEmitter<{ change: [Catalog] }> {
  readonly errorState: ErrorState;
  current = new CatalogBuilder().build(-1);
  /** The highest revision that this node has been notified of. */
  targetRevision = 0;
  #stored = new Map<string, StoredDefinition>();
  #syncing: Promise<void> | undefined;
  #closed = false;
  readonly #store: Store;
  readonly #keyring: Keyring;

  constructor(store: Store, keyring: Keyring, log: Log) {
    super();
    this.#store = store;
    this.#keyring = keyring;
    this.errorState = new ErrorState(log, 'the profiles are in sync again');
  }

  /** Returns the current version of each definition of `kind`, sorted by name. A secret's `source` is encrypted. */
  listDefinitions(kind: DefinitionKind): StoredDefinition[] {
    return [...this.#stored.values()]
      .filter((definition) => definition.kind === kind)
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Returns the definitions of all kinds that have `effect` on profiles. */
  listDefinitionsAffecting(effect: DefinitionEffect): StoredDefinition[] {
    return DEFINITION_KINDS.flatMap((kind) =>
      getKindSpec(kind).affects.includes(effect) ? this.listDefinitions(kind) : [],
    );
  }

  findDefinition(kind: DefinitionKind, name: string): StoredDefinition | undefined {
    return this.#stored.get(`${kind} ${name}`);
  }

  /** Resolves once `current` has at least `revision`. Retries on database errors. */
  async syncToRevision(revision: number): Promise<void> {
    this.targetRevision = Math.max(this.targetRevision, revision);
    while (this.current.revision < revision && !this.#closed) {
      await (this.#syncing ??= this.#sync().finally(() => (this.#syncing = undefined)));
    }
  }

  /** Loads the catalog for a CLI command. Unlike `syncToRevision`, rejects on a database error. */
  async loadOnce(): Promise<Catalog> {
    do await this.#sync();
    while (this.current.revision < 0 && !this.errorState.message);
    if (this.errorState.message) throw new Error(this.errorState.message);
    return this.current;
  }

  close(): void {
    this.#closed = true;
  }

  async #sync(): Promise<void> {
    try {
      const { revision, changed } = await this.#store.definitions.readChangesSince(this.current.revision);
      if (revision < this.targetRevision)
        throw new Error(`the database is at revision ${revision}, but ${this.targetRevision} was saved`);
      await syncKeyring(this.#store, this.#keyring);
      const switchedOff = new Set((await this.#store.blocking.listSwitchedOff()).map(({ gate }) => gate));
      // A save renames switches, so they must be of the same revision as the profiles. The caller tries again.
      if ((await this.#store.definitions.readRevision()) !== revision) return;
      this.current = addSharedSources({ ...(await this.#applyChanges(revision, changed)), switchedOff });
      this.errorState.clear();
    } catch (error) {
      this.errorState.set(`cannot load the profiles: ${getErrorMessage(error)}`);
      return sleep(RETRY_DELAY_MS);
    }
    this.emit('change', this.current);
  }

  async #applyChanges(revision: number, changed: StoredDefinition[]): Promise<Catalog> {
    const builder = new CatalogBuilder(this.current);
    const stored = new Map(this.#stored);
    for (const [index, definition] of changed.entries()) {
      const { kind, name, source, deleted } = definition;
      if (deleted) {
        stored.delete(`${kind} ${name}`);
        builder.delete(definition);
        continue;
      }
      stored.set(`${kind} ${name}`, definition);
      builder.set(
        getKindSpec(kind).isSecret ? { ...definition, source: this.#keyring.decrypt('secret', source) } : definition,
      );
      // Yield to the event loop, so that loading thousands of profiles does not delay a heartbeat.
      if (index % 50 === 49) await sleep(0);
    }
    this.#stored = stored;
    const catalog = builder.build(revision);
    registerSecrets(catalog.secrets);
    return catalog;
  }
}
