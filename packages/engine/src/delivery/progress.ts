import { unpack, type Checkpoint, type JobDetail, type Json, type ResponseOutcome } from '@yardmaster/protocol';
import type { Converted } from '../conversion/conversion.ts';

/** The delivery progress of one response. Stored in checkpoints, so its keys are fixed. */
interface ResponseProgress {
  /** The number of child jobs created. */
  made: number;
  /** The connector's staging record. */
  staged?: Json | undefined;
  /** The response output, if the response has its own `steps` or `write`. */
  own?: Converted | undefined;
  /** The effect of its attempts on the target. Absent in checkpoints of release 0.1.0, which counts as `inDoubt`. */
  transmission?: 'unsent' | 'refused' | 'inDoubt' | undefined;
}

export const NOT_STARTED = { made: 0, staged: undefined, own: undefined, transmission: 'unsent' } as const;

/** The state of one response of a job, across edits of its profile. */
export interface ResponseState {
  /** Its number in delivery keys, child ids and counters. It is unique within the job, and no edit changes it. */
  slot: number;
  /** The definition that `outcome` or `progress` belongs to, unless that is the current one. */
  origin?: { version: number; index: number } | undefined;
  outcome?: ResponseOutcome | undefined;
  /** The target's reply as JSON text. */
  reply?: string | null | undefined;
  progress?: ResponseProgress | undefined;
}

/** Present once a job has resumed on a different version from the one it was converted on. */
export interface Edits {
  convertedVersion: number;
  /** The highest slot that has been assigned. */
  slotCount: number;
  /** By index in `Progress.version`. For the next response and those before it, `Progress` has the later state. */
  responses: ResponseState[];
  /** Responses that were attempted and then removed. A rollback may restore them. */
  removed: ResponseState[];
}

/**
 * The content of a checkpoint. It is stored, so later releases must be able to read it. The fields of
 * `ResponseProgress` describe the next plan.
 */
export interface Progress extends ResponseProgress {
  version: number;
  converted: Converted;
  /** The number of completed plans: first the conversion's own children, then the responses. */
  done: number;
  /** The targets' replies as JSON text, by the index of their response. */
  replies?: (string | null)[];
  detail: JobDetail;
  edits?: Edits | undefined;
  /** How a target last rejected an output of this conversion. Not set for a file that was never published. */
  refusal?: 'temporary' | 'permanent';
}

/** The versions of the profile that `progress` refers to. */
export function listVersions({ version, edits }: Progress): number[] {
  if (!edits) return [version];
  const origins = [...edits.responses, ...edits.removed].flatMap(({ origin }) => origin?.version ?? []);
  return [version, edits.convertedVersion, ...origins];
}

/** Whether the target may have received part of the response. A connector clears its staging record with `{}`. */
export function mayHaveEffect({ made, staged, transmission = 'inDoubt' }: ResponseProgress): boolean {
  return made > 0 || transmission === 'inDoubt' || Object.keys(staged ?? {}).length > 0;
}

/** Whether anything may have been delivered, so that the job must never be converted again. */
export function hasSideEffects(progress: Progress): boolean {
  const { done, staged, converted, detail, edits } = progress;
  const states = edits ? [...edits.responses, ...edits.removed] : [];
  return (
    mayHaveEffect(progress) ||
    staged !== undefined ||
    Math.min(done, converted.children?.length ?? 0) > 0 ||
    (detail.responses ?? []).some(({ status }) => status === 'delivered') ||
    states.some((state) => state.outcome?.status === 'delivered' || (state.progress && mayHaveEffect(state.progress)))
  );
}

/** Whether a target may have received an output of the job, even if it rejected it. True if unknown. */
export function wasTransmitted(progress: Progress): boolean {
  const { refusal, detail, edits } = progress;
  const outcomes = [...(edits?.responses ?? []), ...(edits?.removed ?? [])].flatMap(({ outcome }) => outcome ?? []);
  return (
    refusal !== undefined ||
    mayHaveEffect(progress) ||
    [...(detail.responses ?? []), ...outcomes].some(({ status }) => status !== 'skipped')
  );
}

export function decodeProgress({ state }: Checkpoint): Progress {
  return unpack<Progress>(state);
}

export interface Encryptor {
  encrypt(purpose: string, text: string): string;
  decrypt(purpose: string, sealed: string): string;
}

/** A staging record names its target, whose host, account or directory may come from a secret. */
export function encryptStagingRecord(stagingRecord: Json, keyring: Encryptor): Json {
  return { $sealed: keyring.encrypt('note', JSON.stringify(stagingRecord)) };
}

export function decryptStagingRecord(stagingRecord: Json | undefined, keyring: Encryptor): Json | undefined {
  const sealed = (stagingRecord as { $sealed?: string } | null | undefined)?.$sealed;
  return sealed === undefined ? stagingRecord : (JSON.parse(keyring.decrypt('note', sealed)) as Json);
}
