import type { BulkProgress } from '@yardmaster/api';
import { getParentId } from '@yardmaster/protocol';
import { hashIdempotencyKey, type StoredJob } from '@yardmaster/store';
import { replayJobs, type ReplayInput } from '../jobs/replay-jobs.ts';
import { getInputOrigin, ReplayFactory, type ReplayDependencies } from '../jobs/replay.ts';
import type { CommitDependencies } from '../../leader-service.ts';

const REPLAY_BATCH_SIZE = 100;
/** The steps over which a job passes its input on, and with it the exemption from the duplicate check. */
const INPUT_STEPS = /^(\.entry-\d+|\.claimed)+$/;

/** The result of one step of a bulk action. */
export interface StepCounts {
  changed: number;
  unconfirmed: number;
}

function getAncestorIds(id: string): string[] {
  const parent = getParentId(id);
  return parent === null ? [] : [parent, ...getAncestorIds(parent)];
}

/**
 * The steps of one bulk replay. Each input has one idempotency key, so it is replayed once: also if the next leader
 * repeats a step, and if the filter matches both a job and an earlier replay of it.
 */
export class BulkReplay {
  #replays: ReplayFactory;
  readonly #dependencies: ReplayDependencies & CommitDependencies;
  private readonly bulk: BulkProgress;

  constructor(dependencies: ReplayDependencies & CommitDependencies, bulk: BulkProgress) {
    this.#dependencies = dependencies;
    this.bulk = bulk;
    this.#replays = new ReplayFactory(dependencies, bulk.filter.profile!, bulk, bulk.id);
  }

  /** Replays the jobs `ids`, which are given oldest first. */
  async replayBatch(ids: string[]): Promise<StepCounts> {
    const counts = { changed: 0, unconfirmed: 0 };
    const { author, response, force, filter, startedAt } = this.bulk;
    const request = {
      author,
      response,
      force,
      includesDismissed: filter.resolved === 'true',
      requestedAt: Date.parse(startedAt),
      isBulk: true,
    };
    for (let offset = 0; offset < ids.length && this.bulk.state === 'running'; offset += REPLAY_BATCH_SIZE) {
      const inputs = await this.#createInputs(ids.slice(offset, offset + REPLAY_BATCH_SIZE));
      for (const [index, result] of (await replayJobs(this.#dependencies, inputs, request)).entries()) {
        const isOwn = result.status === 'repeated' && result.originalId === inputs[index]!.info!.replay!.of;
        if (result.status === 'created' || isOwn) counts.changed++;
        if (result.status === 'unconfirmed') counts.unconfirmed++;
      }
    }
    return counts;
  }

  async #createInputs(ids: string[]): Promise<ReplayInput[]> {
    const { store } = this.#dependencies;
    const { id: bulk, filter, version } = this.bulk;
    const getReplayKey = (id: string): string => `replay:${bulk}:${id}`;
    const hashReplayKey = (id: string): string => hashIdempotencyKey(filter.profile!, getReplayKey(id));
    const jobs = (await store.jobs.findAll(ids)).sort((a, b) => a.seq - b.seq);
    const earlier = new Set(
      (
        await store.jobs.findUniqueKeyOwners(jobs.map(getInputOrigin).flatMap(getAncestorIds).map(hashReplayKey))
      ).keys(),
    );
    const droppedIds = await store.replays.findDroppedDescendants(ids);
    // Its replay would deliver the duplicate. The other entries of such an archive are replayed one by one.
    const containsDuplicate = ({ id }: StoredJob): boolean =>
      droppedIds.some((dropped) => dropped.startsWith(id) && INPUT_STEPS.test(dropped.slice(id.length)));
    const inputs: ReplayInput[] = [];
    for (const job of jobs) {
      const origin = getInputOrigin(job);
      const isPossible = job.outcome && !job.payloadsPurged && (version !== 'original' || job.outcome.version);
      // The replay of an archive recreates its entries, so they are not replayed separately.
      const isCovered = getAncestorIds(origin).some((id) => earlier.has(hashReplayKey(id)));
      if (!isPossible || isCovered || job.info?.replay?.bulk === bulk || containsDuplicate(job)) continue;
      inputs.push({ ...(await this.#replays.createInput(job)), key: getReplayKey(origin) });
      earlier.add(hashReplayKey(origin));
    }
    return inputs;
  }
}
