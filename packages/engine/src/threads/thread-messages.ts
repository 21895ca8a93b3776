import type { CustomReply, Report, WorkerCapabilities, Work } from '@yardmaster/protocol';
import type { MessagePort, ResourceLimits } from 'node:worker_threads';
import type { Catalog } from '../definitions/catalog.ts';
import type { Converted, PlannedResponse } from '../conversion/conversion.ts';
import type { Edits, Progress } from '../delivery/progress.ts';
import type { ResponseTraits } from '../delivery/response-traits.ts';
import type { ProfileVersions } from '../delivery/resumption.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { HelperLock } from './helper-threads.ts';

export interface ThreadWork extends Work {
  /** The attempt has ended with this report, and only the acknowledgements of its input are to be added. */
  failedReport?: Report;
  /** The versions of the profile that the job's checkpoint or its replay refers to. */
  versions?: ProfileVersions;
}

/** With status `progress`, the main thread has responses to deliver. */
export interface Attempt extends Report {
  /** Encrypted by the main thread, since only that has the keys. */
  secretReply?: CustomReply;
  delivery?: {
    converted: Converted;
    /** The checkpoint that the job resumes from, for the version that `plans` follow. */
    resumed: Progress | undefined;
    edits: Edits | undefined;
    /** The catalog's revision, and the profile's current version in it, when `plans` were made. */
    revision: number;
    currentVersion: number | undefined;
    plans: PlannedResponse[];
    responses: ResponseTraits[];
    timeout: number;
    retry: ProfileSpec['retry'];
  };
}

/** Tasks and results cross threads in serialized batches. */
export type WorkBatch = [tickets: number[], work: ThreadWork[], clockOffset: number];
export type ResultBatch = [tickets: number[], attempts: Attempt[]];

export type ToThread = ArrayBuffer | { catalog: Catalog; traits: WorkerCapabilities } | 'wake';
export type FromThread = ArrayBuffer | 'ready';

export interface ThreadData {
  node: string;
  filesRoot: string;
  concurrency: number;
  taskTable: SharedArrayBuffer;
  startCondition: SharedArrayBuffer;
  rpc: MessagePort;
  helperSettings: { threads: number; limits: ResourceLimits; lock: HelperLock };
}
