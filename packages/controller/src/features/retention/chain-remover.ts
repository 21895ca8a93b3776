import type { Node } from '@yardmaster/node';
import { Mutex, getRootId } from '@yardmaster/protocol';
import type { ChainPart } from '@yardmaster/store';
import { getRetentionAction, type RetentionPolicy, type RetentionPolicies } from './policies.ts';

export const JOBS_PER_STEP = 500;
const BYTES_PER_STEP = 8 * 1024 * 1024;

interface Chain {
  root: number;
  jobs: number;
  bytes: number;
  action: ReturnType<typeof getRetentionAction>;
}

function fitsInStep({ jobs, bytes }: Pick<Chain, 'jobs' | 'bytes'>): boolean {
  return jobs <= JOBS_PER_STEP && bytes <= BYTES_PER_STEP;
}

/** Removes chains, or their payloads, in steps of bounded size, and never one that a retry is reopening. */
export class ChainRemover {
  #mutex = new Mutex();
  readonly #node: Node;
  readonly #writer: string;
  readonly #policies: RetentionPolicies;

  constructor(node: Node, writer: string, policies: RetentionPolicies) {
    this.#node = node;
    this.#writer = writer;
    this.#policies = policies;
  }

  /** Calls `reopen` with those `ids` whose chains are intact, and blocks retention steps until it returns. */
  withRetentionPaused<T>(ids: string[], reopen: (ids: string[]) => Promise<T>): Promise<T> {
    return this.#mutex.runExclusive(async () => {
      const intact = await this.#node.store.retentionReader.findIntactChains(ids.map(getRootId));
      return reopen(ids.filter((id) => intact.has(getRootId(id))));
    });
  }

  /**
   * Yields after each write. Adds large retained chains to `retainedRoots`, since they are costly to evaluate again.
   */
  async *removeExpired(roots: number[], retainedRoots: Set<number>): AsyncGenerator<void> {
    while (roots.length > 0) {
      const { large, rest } = await this.#mutex.runExclusive(() => this.#begin(roots, retainedRoots));
      if (rest === undefined) return;
      yield;
      if (large) yield* this.#finish(large);
      roots = rest;
    }
  }

  /**
   * Evaluates chains and runs the first step: removes small ones completely, or purges the root payloads of a
   * large one.
   */
  async #begin(roots: number[], retainedRoots: Set<number>): Promise<{ large?: Chain; rest?: number[] }> {
    const { retentionReader, retentionWriter } = this.#node.store;
    const chains = await this.#evaluateChains(roots);
    for (const chain of chains) if (chain.action === 'nothing' && !fitsInStep(chain)) retainedRoots.add(chain.root);
    const [first, ...others] = chains.filter(({ action }) => action !== 'nothing');
    if (!first) return {};
    if (!fitsInStep(first)) {
      await retentionWriter.purgePayloads(this.#writer, [first.root], [first.root]);
      return { large: first, rest: others.map(({ root }) => root) };
    }
    const [batchRoots, rest] = [[first.root], [] as number[]];
    let total = { jobs: first.jobs, bytes: first.bytes };
    for (const { root, jobs, bytes, action } of others) {
      const combined = { jobs: total.jobs + jobs, bytes: total.bytes + bytes };
      const fitsBatch = action === first.action && fitsInStep(combined);
      if (fitsBatch) total = combined;
      (fitsBatch ? batchRoots : rest).push(root);
    }
    await this.#write(first, await retentionReader.listSequenceNumbers(batchRoots), batchRoots);
    return { rest };
  }

  /** The root job is deleted last, so that the next leader finds a chain that this one did not finish. */
  async *#finish(chain: Chain): AsyncGenerator<void> {
    const { root, jobs, bytes } = chain;
    const count = Math.min(JOBS_PER_STEP, Math.ceil((BYTES_PER_STEP * jobs) / bytes));
    for (let after = ''; ;) {
      const children = await this.#node.store.retentionReader.listChildren(root, after, count);
      if (children.length === 0) break;
      await this.#write(
        chain,
        children.map(({ seq }) => seq),
        [],
      );
      after = children.at(-1)!.id;
      yield;
    }
    await this.#write(chain, [root], [root]);
  }

  #write({ action }: Chain, numbers: number[], roots: number[]): Promise<void> {
    return this.#node.store.retentionWriter[action === 'everything' ? 'deleteJobs' : 'purgePayloads'](
      this.#writer,
      numbers,
      roots,
    );
  }

  async #evaluateChains(roots: number[]): Promise<Chain[]> {
    const { store, membership } = this.#node;
    const byChain = new Map<number, (ChainPart & { keep: RetentionPolicy })[]>();
    for (const part of await store.retentionReader.readChainParts(roots)) {
      const keep = await this.#policies.getPolicy(part.profile);
      byChain.set(part.chain, [...(byChain.get(part.chain) ?? []), { ...part, keep }]);
    }
    return [...byChain].map(([root, parts]) => ({
      root,
      jobs: parts.reduce((sum, { jobs }) => sum + jobs, 0),
      bytes: parts.reduce((sum, { bytes }) => sum + bytes, 0),
      action: getRetentionAction(parts, membership.now()),
    }));
  }
}
