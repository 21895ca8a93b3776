/**
 * Identifies what blocks a job: a disabled part of a profile, or a response's unavailable target.
 * Its string form, from `formatBlockKey`, is stored and transmitted under the name `gate`.
 */
export interface BlockKey {
  profile: string;
  /** `agent`, or a response's id. */
  part: string;
  /** Set for a target. Empty if the response has only one. */
  host?: string | undefined;
}

export const AGENT_PART = 'agent';

export function formatBlockKey({ profile, part, host }: BlockKey): string {
  return host === undefined ? `${profile} ${part}` : `${profile} ${part} ${host}`;
}

export function parseBlockKey(name: string): BlockKey {
  const [profile = '', part = '', host] = name.split(' ');
  return { profile, part, host };
}

/** The `profile` of the block key for restored jobs. It is not a valid profile name. */
export const RESTORE_HOLD_PROFILE = '@restore';

/** Returns the block key for the deliveries of all chains whose root is at most `lastRoot`. */
export function getRestoreBlockKey(lastRoot: number): string {
  return formatBlockKey({ profile: RESTORE_HOLD_PROFILE, part: String(lastRoot) });
}

/** Returns the restore key in `activeBlockKeys` that blocks the chain `root`, if any. */
export function findRestoreBlockKey(
  activeBlockKeys: ReadonlySet<string> | undefined,
  root: number,
): string | undefined {
  return activeBlockKeys
    ?.values()
    .find(
      (blockKey) => blockKey.startsWith(`${RESTORE_HOLD_PROFILE} `) && root <= Number(parseBlockKey(blockKey).part),
    );
}

/** Returns the command that releases the jobs blocked by a key from `getRestoreBlockKey`. */
export function getReleaseCommand(blockKey: string): string {
  return `yardmaster switches on ${blockKey}`;
}

/** A target's availability, as observed by a delivery. */
export interface TargetStatus {
  gate: string;
  /** Absent if the target responded. `isLast` is true if the job has no attempt left. */
  down?: { job: string; message: string; isLast: boolean; retryAfterMs?: number | undefined };
}

/** The block keys of unavailable targets, each with the ids of the jobs that may probe it. */
export type OpenCircuits = [gate: string, probes: string[]][];
