import { readsEarlierResponses } from '../definitions/capabilities.ts';
import { getResponseIds } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';

/** The properties of a response that delivery needs besides its plan. */
export interface ResponseTraits {
  type: string;
  /** The id of the response's switch. */
  id: string;
  /** The id of its circuit breaker. */
  breakerId: string;
  /** Its failure does not fail the job. */
  continueOnFailure: boolean;
  /** It has a `when`. */
  isConditional: boolean;
  /** A later response may reference its reply. */
  isReplyReferenced: boolean;
}

const traitsCache = new WeakMap<ProfileSpec, ResponseTraits[]>();

export function getResponseTraits(spec: ProfileSpec): ResponseTraits[] {
  const { responses } = spec;
  if (!traitsCache.has(spec)) {
    const ids = getResponseIds(responses);
    const lastReferencingIndex = responses.findLastIndex(readsEarlierResponses);
    const traits = responses.map(({ type, onFailure, when }, index) => ({
      type,
      id: ids[index]!,
      breakerId: ids[index]!,
      continueOnFailure: onFailure === 'continue',
      isConditional: when !== undefined,
      isReplyReferenced: index < lastReferencingIndex,
    }));
    traitsCache.set(spec, traits);
  }
  return traitsCache.get(spec)!;
}
