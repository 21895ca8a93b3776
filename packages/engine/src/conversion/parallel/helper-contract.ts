import type { InputInfo, LibrarySources } from '@yardmaster/protocol';
import type { ProfileSpec } from '../../definitions/profile-schema.ts';

/** The combined split points of a pipeline's stages. */
export interface PipelineSplitPoint {
  state: string;
  counts: [reader: number[], writer: number[], own: number[]];
}

/** A contiguous range of the input, as the chunks in which it is pushed. */
export type Part = Uint8Array[];

export interface ConvertedPart {
  /** The pipeline state, which is the same before and after the part. */
  state: string;
  /** The increments of the pipeline's counts. */
  counts: PipelineSplitPoint['counts'];
  output: Uint8Array[];
}

/** The job data that a helper needs. It is copied to the helper's thread. */
export interface HelperConfig {
  spec: ProfileSpec;
  tables: LibrarySources['tables'];
  job: { id: string; attempt: number; node: string; info: InputInfo | undefined; filesRoot?: string };
}

export interface PartHelper {
  /** The helper has started, and has not failed since. */
  readonly isReady: boolean;
  /** Sets the chunks that bring a new pipeline to the current state of the job's pipeline. */
  initialize(initChunks: Part): void;
  /** Never rejects. Resolves with `undefined` if the job's own pipeline must convert `part`. */
  convert(part: Part): Promise<ConvertedPart | undefined>;
  terminate(): void;
}

export interface HelperFactory {
  /** Returns an empty array while another job has helpers. */
  spawnHelpers(config: HelperConfig): PartHelper[];
  /** Overrides the part size, and the minimum input size for which helpers are spawned, in bytes. */
  sizes?: { part: number; input: number };
}
