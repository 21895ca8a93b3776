import type { ResponseSpec } from '../definitions/connector-options.ts';

/** The options that identify a response's target. */
const ADDRESS_OPTIONS = ['connection', 'url', 'host', 'port', 'endpoint', 'bucket', 'path', 'directory'];
const DESTINATION_OPTIONS = ['table', 'statement', 'to', 'queue', 'exchange', 'routingKey', 'topic'];
const CONNECTOR_TARGET_OPTIONS = [...ADDRESS_OPTIONS, ...DESTINATION_OPTIONS];
const BUILT_IN_TARGET_OPTIONS: Record<string, string[]> = {
  profile: ['profile'],
  task: ['profile', 'assignee', 'role'],
  wait: ['profile', 'key'],
  message: ['key'],
};

/** A response of an earlier version. */
interface PreviousResponse {
  spec: ResponseSpec;
  /** If it is ambiguous which response an edit has removed, this one is assumed to remain. */
  isPreferred?: boolean;
  /** It was removed by an earlier edit, so it has no position, and matches only by id or target. */
  isRemoved?: boolean;
}

interface Candidate {
  previousIndex: number;
  index: number;
  similarity: number;
  preference: number;
}

/** Equal for responses of one type that deliver to the same address. */
export function getTargetKey(response: ResponseSpec): string {
  const options = BUILT_IN_TARGET_OPTIONS[response.type] ?? CONNECTOR_TARGET_OPTIONS;
  return JSON.stringify([response.type, ...options.map((option) => response[option])]);
}

/** Equal for responses that differ at most in `id`. */
export function getDefinitionKey(response: ResponseSpec): string {
  return JSON.stringify({ ...response, id: undefined });
}

function tokenize(response: ResponseSpec): Set<string> {
  return new Set(getDefinitionKey(response).match(/[\p{L}\p{N}]+/gu));
}

/**
 * Identifies responses across an edit. Returns, for each of `current`, the index in `previous` of the same response, or
 * `undefined` for a new one. The criteria are, in order: the same `id`; the same definition; the same target; and the
 * same type at the same position relative to the responses that are already matched, which is a changed address.
 * Positions are followed through `intermediate`, the responses of the versions that were saved in between, oldest first.
 */
export function matchResponses(
  previous: PreviousResponse[],
  current: ResponseSpec[],
  intermediate: ResponseSpec[][] = [],
): (number | undefined)[] {
  const matches: (number | undefined)[] = current.map(() => undefined);
  const isUnmatched = ({ previousIndex, index }: Candidate): boolean =>
    matches[index] === undefined && !matches.includes(previousIndex);

  /** The pairs of unmatched responses with equal keys, in order of position. */
  function findCandidates(getKey: (response: ResponseSpec) => string | undefined, withRemoved = true): Candidate[] {
    const before = [...previous.entries()].filter(
      ([index, { isRemoved }]) => !matches.includes(index) && (withRemoved || !isRemoved),
    );
    const after = [...current.entries()].filter(([index]) => matches[index] === undefined);
    const afterByKey = Map.groupBy(after, ([, response]) => getKey(response));
    return [...Map.groupBy(before, ([, { spec }]) => getKey(spec))].flatMap(([key, group]) => {
      const successors = (key !== undefined && afterByKey.get(key)) || [];
      const isAmbiguous = group.length * successors.length > 1;
      const successorTokens = isAmbiguous ? successors.map(([, response]) => tokenize(response)) : [];
      return group.flatMap(([previousIndex, { spec, isPreferred = false }]) => {
        const tokens = isAmbiguous ? tokenize(spec) : undefined;
        return successors.map(([index], position) => ({
          previousIndex,
          index,
          similarity: tokens?.intersection(successorTokens[position]!).size ?? 0,
          preference: Number(isPreferred && group.length > successors.length),
        }));
      });
    });
  }

  function acceptCandidates(candidates: Candidate[], isAllowed = (_candidate: Candidate): boolean => true): void {
    for (const candidate of candidates) {
      if (isUnmatched(candidate) && isAllowed(candidate)) matches[candidate.index] = candidate.previousIndex;
    }
  }

  function isEditInPlace({ previousIndex, index }: Candidate): boolean {
    if (previous[previousIndex]!.spec.id !== undefined && current[index]!.id !== undefined) return false;
    return matches.every(
      (match, other) => match === undefined || previous[match]!.isRemoved || match < previousIndex === other < index,
    );
  }

  acceptCandidates(findCandidates(({ id }) => id));
  acceptCandidates(findCandidates(getDefinitionKey));
  acceptCandidates(
    findCandidates(getTargetKey).sort((a, b) => b.similarity - a.similarity || b.preference - a.preference),
  );
  if (intermediate.length > 0) {
    for (const [index, match] of traceResponses(previous, [...intermediate, current]).entries())
      if (!matches.includes(match)) matches[index] ??= match;
    return matches;
  }
  acceptCandidates(
    findCandidates(({ type }) => type, false).sort(
      (a, b) => b.preference - a.preference || b.similarity - a.similarity,
    ),
    isEditInPlace,
  );
  return matches;
}

/** Matches one edit at a time. Returns the index in `previous` for each response of the last of `versions`. */
function traceResponses(previous: PreviousResponse[], versions: ResponseSpec[][]): (number | undefined)[] {
  let traced: (PreviousResponse & { origin?: number })[] = previous.map((response, origin) => ({
    ...response,
    origin,
  }));
  for (const responses of versions) {
    const matches = matchResponses(traced, responses);
    const listed = matches.map((match, index) => ({
      ...(match === undefined ? { isPreferred: true } : traced[match]),
      spec: responses[index]!,
      isRemoved: false,
    }));
    const removed = traced.filter((_, index) => !matches.includes(index));
    traced = [...listed, ...removed.map((response) => ({ ...response, isRemoved: true }))];
  }
  return traced.filter(({ isRemoved }) => !isRemoved).map(({ origin }) => origin);
}
