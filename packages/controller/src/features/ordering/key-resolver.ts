import { createOrderingKeyThread, type Catalog } from '@yardmaster/engine';
import { getErrorMessage, type JobError } from '@yardmaster/protocol';
import {
  deleteOrderingEntry,
  assignOrderingKey,
  hashOrderingKey,
  type UnkeyedJob,
  type WriteCommit,
} from '@yardmaster/store';
import { failJob } from '../../dispatch/worker-crashes.ts';
import type { CommitDependencies } from '../../leader-service.ts';
import type { CompletionNotifier } from '../../dispatch/completion-notifier.ts';

const BATCH_SIZE = 4096;
const MAX_BATCH_BYTES = 8 * 1024 * 1024;

type Key = string | JobError;

export interface KeyResolverDependencies extends CommitDependencies {
  completions: CompletionNotifier;
}

/**
 * Adds the jobs of profiles with `orderBy` to key queues. They were sequenced before their keys were known,
 * so this class cannot reorder them. In a non-empty key queue, one job always holds the key.
 */
export class OrderingKeyResolver {
  #thread = createOrderingKeyThread();
  #loadedCatalog: Catalog | undefined;
  #lastProfile = '';
  #closed = false;
  readonly #dependencies: KeyResolverDependencies;

  constructor(dependencies: KeyResolverDependencies) {
    this.#dependencies = dependencies;
  }

  /** Starts the thread before the first job needs it. */
  warmUp(): void {
    const catalog = this.#dependencies.node.catalog.current;
    if (catalog === this.#loadedCatalog || this.#closed) return;
    this.#loadedCatalog = catalog;
    if ([...catalog.profiles.values()].some(({ policy }) => policy.ordered)) this.#load(catalog).catch(() => {});
  }

  /** Processes one batch. Profiles are served round-robin, so that one backlog does not block the others. */
  async runOnce(): Promise<boolean> {
    const { node, committer } = this.#dependencies;
    const after = this.#lastProfile;
    const profile = (this.#lastProfile = (await node.store.ordering.findNextUnkeyedProfile(after)) ?? '');
    if (profile === '') return after !== '';
    const jobs = await node.store.ordering.listUnkeyed(profile, BATCH_SIZE);
    if (jobs.length === 0) return true;
    const keys = await this.#computeKeys(profile, jobs);
    await committer.runExclusive((write) => this.#enqueueByKey(write, profile, jobs.slice(0, keys.length), keys));
    return true;
  }

  close(): void {
    this.#closed = true;
    this.#thread.close();
  }

  /** The keys of at least the first job. */
  async #computeKeys(profile: string, jobs: UnkeyedJob[]): Promise<Key[]> {
    const catalog = this.#dependencies.node.catalog.current;
    const source = catalog.profiles.get(profile)?.spec?.orderBy;
    // `orderBy` has since been removed from the profile, so each job gets its own key.
    if (source === undefined) return jobs.map(({ id }) => id);
    const inputs = jobs.map(({ id, info }) => ({ id, info }));
    const attempt = async (count: number): Promise<Key[]> => {
      const keys = await this.#thread
        .call('computeOrderingKeys', source, inputs.slice(0, count), catalog.revision)
        .catch((error: unknown): Key[] => [{ kind: 'system', message: `orderBy: ${getErrorMessage(error)}` }]);
      this.#stopIfClosed();
      return keys ?? this.#load(catalog).then(() => attempt(count));
    };
    const keys = await attempt(inputs.length);
    const [first] = keys;
    if (typeof first !== 'object' || (first.kind !== 'system' && first.kind !== 'timeout')) return keys;
    // A timeout or out-of-memory error may have been caused by another job, or by machine load.
    await this.#load(catalog);
    return attempt(1);
  }

  async #load({ revision, tables, modules }: Catalog): Promise<void> {
    await this.#thread.call('computeOrderingKeys', '', [], revision, { tables, modules });
    this.#stopIfClosed();
  }

  /** An interrupted call must not fail its job, and a queued call has restarted the thread. */
  #stopIfClosed(): void {
    if (!this.#closed) return;
    this.#thread.close();
    throw new Error('the leader epoch has ended');
  }

  async #enqueueByKey(write: WriteCommit, profile: string, all: UnkeyedJob[], keys: Key[]): Promise<void> {
    const { node, completions } = this.#dependencies;
    const { ordering, jobs } = node.store;
    // Some may have been cancelled while their keys were computed.
    const sequences = await ordering.readUnkeyedOrdinals(profile, all.at(-1)!.place);
    const present = all
      .map((job, index) => ({ job, key: keys[index]! }))
      .filter(({ job }) => sequences.get(job.seq) === job.place);
    const queueNames = await this.#getQueueNames(profile, present);
    const holders = await ordering.findKeyOwners([...new Set(queueNames)]);
    const supersededHolders: number[] = [];

    const moves: { job: UnkeyedJob; key: Key; line: string; canProceed: boolean }[] = [];
    for (let index = 0, bytes = 0; index < present.length && bytes < MAX_BATCH_BYTES; index++) {
      const { job, key } = present[index]!;
      const queueName = queueNames[index]!;
      const holder = holders.get(queueName);
      // A replay, or the first job of its chain with this key, takes the key over from the job that it supersedes.
      const takesOver = holder?.replayId != null && `${job.id}.`.startsWith(`${holder.replayId}.`);
      if (takesOver) supersededHolders.push(holder.seq);
      const canProceed = typeof key !== 'string' || !holder || takesOver;
      if (canProceed) holders.set(queueName, { seq: job.seq, replayId: null });
      moves.push({ job, key, line: queueName, canProceed });
      if (canProceed) bytes += job.size;
    }
    // A completed job is enqueued too, and is dequeued like any other whose chain has ended.
    const loaded = await jobs.findBySequence(moves.filter(({ canProceed }) => canProceed).map(({ job }) => job.seq));
    const open = new Map(loaded.filter(({ outcome }) => !outcome).map((job) => [job.seq, job]));
    const endedAt = node.membership.now();
    await write(open.size, (commit) => {
      for (const seq of supersededHolders) deleteOrderingEntry(commit, seq);
      for (const { job, key, line: queueName, canProceed } of moves) {
        const stored = open.get(job.seq);
        if (typeof key === 'string') {
          assignOrderingKey(commit, job.seq, queueName, key, canProceed);
          if (stored) commit.grantOrderingKey(stored, job.notBefore);
        } else {
          deleteOrderingEntry(commit, job.seq);
          if (stored) failJob(commit, node.catalog.current, stored, { endedAt, error: key }, null);
        }
      }
    });
    for (const { job, key } of moves) {
      const stored = open.get(job.seq);
      if (stored && typeof key !== 'string') completions.notify(stored, 'failed', { endedAt, error: key }, null);
    }
  }

  /** Waiting for a key held by an ancestor would deadlock, so such jobs form a nested queue under that holder. */
  async #getQueueNames(profile: string, jobs: { job: UnkeyedJob; key: Key }[]): Promise<string[]> {
    const orderingEntries = await this.#dependencies.node.store.ordering.findEntries([
      ...new Set(jobs.flatMap(({ job }) => job.ancestors)),
    ]);
    const lines = new Map<string, string>();
    return jobs.map(({ job, key }) => {
      if (typeof key !== 'string') return '';
      const queueName = lines.get(key) ?? lines.set(key, hashOrderingKey(profile, key)).get(key)!;
      const holder = job.ancestors.find((seq) => orderingEntries.get(seq)?.line?.startsWith(queueName));
      return holder === undefined ? queueName : `${queueName}/${holder}`;
    });
  }
}
