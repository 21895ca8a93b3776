// Migrates a job's checkpoint to the profile version on which it resumes.
import { deliversJobOutput, isOutputUndelivered } from '../conversion/output-format.ts';
import { readsEarlierResponses } from '../definitions/capabilities.ts';
import { isForEach, type ResponseSpec } from '../definitions/connector-options.ts';
import { usesCounters } from '../definitions/format-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { type Edits, mayHaveEffect, NOT_STARTED, type Progress, type ResponseState } from './progress.ts';
import { getDefinitionKey, getTargetKey, matchResponses } from './response-matching.ts';

/** The options that determine the bytes of a response. */
const OUTPUT_OPTIONS = ['steps', 'write', 'each'] as const;
/** The options that determine which children a response creates, and so their ids. */
const CHILDREN_OPTIONS = [...OUTPUT_OPTIONS, 'when', 'empty', 'afterAll'] as const;

export interface ProfileVersion {
  version: number;
  spec: ProfileSpec;
}

/** Versions of one profile, by number. */
export type ProfileVersions = Record<number, ProfileSpec>;

interface TrackedResponse extends ResponseState {
  origin: NonNullable<ResponseState['origin']>;
  /** The definition at `origin`. */
  spec: ResponseSpec;
  isRemoved: boolean;
}

function differsIn<T extends object>(a: T, b: T, options: readonly (keyof T)[]): boolean {
  return options.some((option) => JSON.stringify(a[option]) !== JSON.stringify(b[option]));
}

function withOptions(response: ResponseSpec, options: Record<string, unknown>): ResponseSpec {
  return { ...response, ...options } as ResponseSpec;
}

function copyOptions(response: ResponseSpec, from: ResponseSpec, options: readonly string[]): ResponseSpec {
  if (!differsIn(response, from, options)) return response;
  return withOptions(response, Object.fromEntries(options.map((option) => [option, from[option]])));
}

function wasAttempted({ outcome, progress }: ResponseState): boolean {
  if (outcome) return outcome.status !== 'skipped';
  return progress !== undefined && (progress.transmission === 'refused' || mayHaveEffect(progress));
}

function hasEffect({ outcome, progress }: ResponseState): boolean {
  return outcome ? outcome.status === 'delivered' : progress !== undefined && mayHaveEffect(progress);
}

/** The responses of the checkpoint's version in order, then those that earlier edits removed. */
function listTrackedResponses(progress: Progress, versions: ProfileVersions): TrackedResponse[] {
  const { version, made, staged, own, transmission, detail, replies, edits } = progress;
  const nextIndex = progress.done - (progress.converted.children?.length ?? 0);
  const getSpec = (origin: TrackedResponse['origin']): ResponseSpec =>
    versions[origin.version]!.responses[origin.index]!;
  const listed = versions[version]!.responses.map(({ id }, index): TrackedResponse => {
    const state: ResponseState = { slot: index + 1, ...edits?.responses[index] };
    if (index < nextIndex) {
      Object.assign(state, { outcome: detail.responses![index], reply: replies?.[index], progress: undefined });
    } else if (index === nextIndex && !state.outcome) {
      state.progress = { made, staged, own, transmission };
    }
    const origin = state.origin ?? { version, index };
    return { ...state, origin, spec: withOptions(getSpec(origin), { id }), isRemoved: false };
  });
  const removed = (edits?.removed ?? []).map((state) => {
    const origin = state.origin!;
    return { ...state, origin, spec: getSpec(origin), isRemoved: true };
  });
  return [...listed, ...removed];
}

/**
 * Matches `tracked` to the responses of the target version. `migrateState` returns a match's state, or `undefined` to
 * reset it.
 */
function applyEdit(
  progress: Progress,
  tracked: TrackedResponse[],
  versions: ProfileVersions,
  { version, spec: { responses } }: ProfileVersion,
  migrateState: (previous: TrackedResponse, index: number) => ResponseState | undefined,
): Omit<Edits, 'convertedVersion'> {
  const previous = tracked.map(({ spec, isRemoved, outcome }) => ({ spec, isRemoved, isPreferred: !outcome }));
  const intermediate = Object.entries(versions)
    .filter(([number]) => Number(number) > progress.version && Number(number) < version)
    .map(([, spec]) => spec.responses);
  const matches =
    version === progress.version ? [...responses.keys()] : matchResponses(previous, responses, intermediate);
  let slotCount = progress.edits?.slotCount ?? tracked.length;
  const states = matches.map(
    (match, index) => (match !== undefined && migrateState(tracked[match]!, index)) || { slot: ++slotCount },
  );
  const removed = tracked
    .filter((response, index) => !matches.includes(index) && wasAttempted(response))
    .map(({ spec: _spec, isRemoved: _isRemoved, ...state }) => state);
  return { slotCount, responses: states, removed };
}

/** Whether a skipped or failed response is attempted again under the definition `response`. */
function isReopened({ outcome, spec }: TrackedResponse, response: ResponseSpec): boolean {
  if (outcome?.status === 'failed') return getTargetKey(spec) !== getTargetKey(response);
  if (outcome?.status !== 'skipped') return false;
  return getDefinitionKey(spec) !== getDefinitionKey(response) || readsEarlierResponses(response);
}

/**
 * Sets `write` on a response that cannot use the conversion's output. Per-record outputs that the conversion did not
 * plan would repeat control numbers. An EDI output that was not to be delivered may lack control numbers, or have
 * several recipients.
 */
function assignResponseWrite(
  response: ResponseSpec,
  slot: number,
  converted: ProfileSpec,
  spec: ProfileSpec,
): ResponseSpec {
  if (response.write) return response;
  const original = converted.responses[slot - 1];
  const wasForEach = original !== undefined && isForEach(original) && !original.write;
  if (isForEach(response)) {
    return wasForEach && !differsIn(converted, spec, ['write'])
      ? response
      : withOptions(response, { write: spec.write });
  }
  const isUnusable = usesCounters(converted.write) && isOutputUndelivered(converted) && deliversJobOutput(response);
  return isUnusable ? withOptions(response, { write: converted.write }) : response;
}

/**
 * Returns `progress` as a checkpoint of the target version, and the spec with which to plan the remaining responses.
 * That is the target's spec, except that the job's output is unchanged, as is that of a response which may have been
 * received.
 */
export function resumeOnVersion(
  progress: Progress,
  versions: ProfileVersions,
  { version, spec }: ProfileVersion,
): { progress: Progress; spec: ProfileSpec } {
  if (version === progress.version && !progress.edits) return { progress, spec };
  const tracked = listTrackedResponses(progress, versions);
  // Outcomes that a later response has acted on are final.
  const finalCount = tracked.findLastIndex(
    (candidate) => !candidate.isRemoved && hasEffect(candidate) && readsEarlierResponses(candidate.spec),
  );
  const responses = [...spec.responses];

  const edit = applyEdit(progress, tracked, versions, { version, spec }, (previous, index) => {
    const { slot, origin, outcome, reply, progress: startedProgress } = previous;
    const response = spec.responses[index]!;
    const isRewritten = differsIn(previous.spec, response, ['type', ...OUTPUT_OPTIONS]);
    if (outcome) {
      const mayReopen = version !== progress.version && tracked.indexOf(previous) >= finalCount;
      if (!mayReopen || !isReopened(previous, response)) return { slot, origin, outcome, reply };
      // The bytes of its failed attempts are not stored, so it cannot reuse their delivery key.
      return outcome.status === 'failed' && (isRewritten || response.write) ? undefined : { slot };
    }
    if (!startedProgress || !wasAttempted(previous))
      return isRewritten ? { slot } : { slot, progress: startedProgress };
    if (previous.spec.type !== response.type) return undefined;
    if (startedProgress.made > 0) responses[index] = copyOptions(response, previous.spec, CHILDREN_OPTIONS);
    else if (!isRewritten) return { slot, progress: startedProgress };
    else if (!mayHaveEffect(startedProgress) || getTargetKey(previous.spec) !== getTargetKey(response))
      return undefined;
    else responses[index] = copyOptions(response, previous.spec, OUTPUT_OPTIONS);
    return { slot, origin, progress: startedProgress };
  });

  const convertedVersion = progress.edits?.convertedVersion ?? progress.version;
  const converted = versions[convertedVersion]!;
  const planned = responses.map((response, index) =>
    assignResponseWrite(response, edit.responses[index]!.slot, converted, spec),
  );
  const isUnchanged =
    !differsIn(converted, spec, ['read', 'write']) &&
    planned.every((candidate, index) => candidate === spec.responses[index]);
  return {
    progress: rebuildProgress({ ...progress, version }, { ...edit, convertedVersion }),
    spec: isUnchanged ? spec : { ...spec, read: converted.read, write: converted.write, responses: planned },
  };
}

/** Sets the fields of `progress` that are positional from `edits`. */
function rebuildProgress(progress: Progress, edits: Edits): Progress {
  const states = edits.responses;
  const childPlanCount = progress.converted.children?.length ?? 0;
  const replies = states.map(({ reply }) => reply ?? null);
  if (progress.done < childPlanCount) return { ...progress, replies, edits };
  const firstPendingIndex = states.findIndex(({ outcome }) => !outcome);
  const doneCount = firstPendingIndex < 0 ? states.length : firstPendingIndex;
  return {
    ...progress,
    ...(states[doneCount]?.progress ? { ...NOT_STARTED, ...states[doneCount].progress } : NOT_STARTED),
    done: childPlanCount + doneCount,
    replies,
    detail: { ...progress.detail, responses: states.slice(0, doneCount).map(({ outcome }) => outcome!) },
    edits: {
      ...edits,
      responses: states.map((state, index) =>
        index === doneCount ? { slot: state.slot, origin: state.origin } : state,
      ),
    },
  };
}

/**
 * Returns the edits of a job that has delivered nothing and is converted again on the target version. Its responses are
 * reset, and each keeps its slot unless it was attempted with different bytes.
 */
export function restartOnVersion(
  progress: Progress,
  versions: ProfileVersions,
  { version, spec }: ProfileVersion,
): Edits | undefined {
  if (version === progress.version && !progress.edits) return undefined;
  const converted = versions[progress.edits?.convertedVersion ?? progress.version]!;
  const hasOtherOutput = differsIn(converted, spec, ['read', 'steps', 'write']);
  const tracked = listTrackedResponses(progress, versions);
  const edit = applyEdit(progress, tracked, versions, { version, spec }, (previous, index) => {
    const isRewritten = hasOtherOutput || differsIn(previous.spec, spec.responses[index]!, ['type', ...OUTPUT_OPTIONS]);
    return isRewritten && wasAttempted(previous) ? undefined : { slot: previous.slot };
  });
  return { ...edit, removed: [], convertedVersion: version };
}
