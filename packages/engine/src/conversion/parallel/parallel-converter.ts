import { getPayloadSize } from '@yardmaster/protocol';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { hasStepCapability } from '../../definitions/step-schema.ts';
import type { JobContext, Library } from '../conversion.ts';
import type { Pipeline, Stages } from '../pipeline.ts';
import { getPartSize, InitChunks, splitIntoParts } from './split-input.ts';
import type { HelperConfig, ConvertedPart, PartHelper, Part } from './helper-contract.ts';

/** In bytes. Starting a helper takes as long as converting about 20 MB of CSV. */
const DEFAULT_SIZES = { part: 256 * 1024, input: 24 * 1024 * 1024 };
/** Parts queued per helper, so that it is not idle while this thread converts one. */
const MAX_PARTS_IN_FLIGHT = 3;
const MAX_BACKOFF_PARTS = 256;

interface WindowEntry {
  part: Part;
  /** Set once the part has been dispatched to a helper. */
  helperResult?: Promise<ConvertedPart | undefined>;
}

/**
 * Pushes a large input to its pipeline in order, while helpers speculatively convert later parts. A helper's result is
 * used only if the pipeline reaches that part at a record boundary, in the state that the helper assumed. Otherwise the
 * pipeline converts the part itself. So only it raises errors, and the result does not depend on the helpers.
 */
export class ParallelConverter {
  readonly #window: WindowEntry[] = [];
  readonly #initChunks = new InitChunks();
  readonly #inFlightCounts = new Map<PartHelper, number>();
  readonly #helperConfig: HelperConfig;
  readonly #sizes;
  #sentInitChunks: Part | undefined;
  #bytesRead = 0;
  #missCount = 0;
  /** The number of parts to process without dispatching, after too many helper results were unusable. */
  #backoffParts = 0;
  readonly #pipeline: Pipeline;
  readonly #stages: Stages;
  readonly #job: JobContext;

  constructor(pipeline: Pipeline, stages: Stages, job: JobContext, library: Library) {
    this.#pipeline = pipeline;
    this.#stages = stages;
    this.#job = job;
    const { spec } = stages;
    const { id, attempt, node, info, filesRoot } = job;
    const tables = hasStepCapability(spec.steps, 'readsTables') ? library.tables : new Map<string, string>();
    this.#helperConfig = { spec, tables, job: { id, attempt, node, info, filesRoot } };
    this.#sizes = job.helpers?.sizes ?? DEFAULT_SIZES;
  }

  async run(chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const parts = splitIntoParts(chunks, this.#stages.findSplitOffset!, this.#sizes.part);
    try {
      for (;;) {
        // An error in the parts already read takes precedence over this read error.
        const next = await parts.next().catch(async (error: unknown) => {
          await this.#advance(0);
          throw error;
        });
        if (next.done) return await this.#advance(0);
        this.#bytesRead += getPartSize(next.value);
        this.#window.push({ part: next.value });
        await this.#advance(
          this.#inFlightCounts.size === 0 ? 0 : (this.#inFlightCounts.size + 1) * (MAX_PARTS_IN_FLIGHT + 1),
        );
      }
    } finally {
      for (const helper of this.#inFlightCounts.keys()) helper.terminate();
      await parts.return(undefined);
    }
  }

  /** Processes parts until the window has at most `maxWindowSize`. */
  async #advance(maxWindowSize: number): Promise<void> {
    while (this.#window.length > maxWindowSize) {
      if (this.#sentInitChunks && this.#backoffParts === 0) this.#dispatchParts();
      await this.#processPart(this.#window.shift()!);
      // Yield to the event loop, to receive helper results and to let other jobs of this thread run.
      if (this.#inFlightCounts.size > 0) await yieldToEventLoop();
    }
  }

  /** Dispatches the last parts of the window first, so that their results are ready when this thread reaches them. */
  #dispatchParts(): void {
    for (const entry of this.#window.slice(MAX_PARTS_IN_FLIGHT).reverse()) {
      for (const [helper, inFlightCount] of this.#inFlightCounts) {
        if (entry.helperResult || !helper.isReady || inFlightCount === MAX_PARTS_IN_FLIGHT) continue;
        this.#inFlightCounts.set(helper, inFlightCount + 1);
        entry.helperResult = helper
          .convert(entry.part)
          .finally(() => this.#inFlightCounts.set(helper, this.#inFlightCounts.get(helper)! - 1));
      }
    }
  }

  async #processPart({ part, helperResult }: WindowEntry): Promise<void> {
    const state = helperResult && this.#pipeline.getSplitPoint()?.state;
    const converted = state === undefined ? undefined : await helperResult;
    if (converted && converted.state === state) {
      this.#missCount = 0;
      return this.#pipeline.appendPart(converted.counts, converted.output);
    }
    if (this.#backoffParts > 0) this.#backoffParts--;
    else if (helperResult && ++this.#missCount > 2)
      this.#backoffParts = Math.min(2 ** this.#missCount, MAX_BACKOFF_PARTS);
    for (const chunk of part) await this.#pipeline.push(chunk, false);
    if (this.#job.helpers) this.#updateHelpers(part);
  }

  /** Spawns helpers once the input is known to be large, and sends them the init chunks whenever these change. */
  #updateHelpers(part: Part): void {
    this.#initChunks.addPart(part, this.#pipeline.getSplitPoint()?.state);
    const { chunks } = this.#initChunks;
    const isLarge = Math.max(getPayloadSize(this.#job.input), this.#bytesRead) >= this.#sizes.input;
    if (chunks && isLarge && this.#inFlightCounts.size === 0) {
      for (const helper of this.#job.helpers!.spawnHelpers(this.#helperConfig)) this.#inFlightCounts.set(helper, 0);
    }
    if (this.#inFlightCounts.size === 0 || chunks === this.#sentInitChunks) return;
    this.#sentInitChunks = chunks;
    if (chunks) for (const helper of this.#inFlightCounts.keys()) helper.initialize(chunks);
  }
}
