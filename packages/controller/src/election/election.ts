import { isPresent } from '@yardmaster/protocol';
import type { Lease, Member } from '@yardmaster/store';

/** How long the best candidate has to take a vacant lease before any other may. */
export const PRECEDENCE_MS = 700;

export interface ElectionState {
  /** This controller's incarnation. */
  self: string;
  /** It is healthy and not stopping. */
  isEligible: boolean;
  lease: Lease;
  members: Member[];
  /** The database time at which `lease` and `members` were read. */
  now: number;
  /** The holder's port refuses connections. */
  holderIsDead: boolean;
  /** It has been connected to the database for a full lease, so an expired lease implies that its holder failed. */
  hasStableConnection: boolean;
  /** The names of the backups that are linked to it. */
  connectedBackups: string[];
  /** How long this controller has observed the lease as vacant. */
  vacantMs: number;
}

export type Decision = 'lead' | 'resign' | 'take' | 'follow' | 'await';

function hasHigherPriority(a: Member, b: Member): boolean {
  return (Number(b.drain) - Number(a.drain) || a.priority - b.priority) > 0;
}

/** The other controllers that could lead. */
export function findCandidates({ self, members, now }: Pick<ElectionState, 'self' | 'members' | 'now'>): Member[] {
  return members.filter(
    (member) =>
      member.role === 'controller' &&
      member.incarnation !== self &&
      isPresent(member) &&
      member.ready &&
      member.expiresAt > now,
  );
}

/**
 * Decides what a controller does about the lease. This pure function only selects the preferred leader; the database
 * enforces mutual exclusion. A candidate of equal priority never displaces the leader, so leadership does not flap.
 */
export function decideLeaseAction(state: ElectionState): Decision {
  const { self, isEligible, lease, members, now } = state;
  const ownMember = members.find(({ incarnation }) => incarnation === self);
  const preferred = findCandidates(state).filter(
    (candidate) => ownMember && candidate.incarnation !== lease.holder && hasHigherPriority(candidate, ownMember),
  );
  // A connection proves that a candidate is alive. By its row alone, a leader that just crashed would still take
  // priority.
  const isOutranked = preferred.some(({ name }) => state.connectedBackups.includes(name));
  if (lease.holder === self) return isEligible && ownMember && !isOutranked ? 'lead' : 'resign';

  const holder = members.find(({ incarnation }) => incarnation === lease.holder);
  const isVacant =
    !holder || !isPresent(holder) || state.holderIsDead || (lease.expiresAt <= now && state.hasStableConnection);
  if (!isVacant) return 'follow';
  return isEligible && ownMember && isPresent(ownMember) && (preferred.length === 0 || state.vacantMs >= PRECEDENCE_MS)
    ? 'take'
    : 'await';
}
