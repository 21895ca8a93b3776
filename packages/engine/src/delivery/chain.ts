import {
  getChainDepth,
  FAN_IN_SUFFIX,
  canRunLocally,
  type Child,
  type ResponseOutcome,
  type WorkerCapabilities,
} from '@yardmaster/protocol';
import { DEFAULT_POLICY, type Catalog } from '../definitions/catalog.ts';
import type { ChildInput, Children } from '../conversion/conversion.ts';
import { isProfileResponse, type ProfileResponseSpec } from '../definitions/connector-options.ts';
import { getDelayMs } from '../definitions/delay.ts';
import { isErrorHandlerJob } from './on-error.ts';

const MAX_CHAIN_DEPTH = 100;
/** A loop that doubles its jobs would fill any disk long before `MAX_CHAIN_DEPTH`. */
const MAX_MULTIPLYING_DEPTH = 8;

/** Creates the child job at the 1-based `position` in `children`, and selects its dispatch mode. */
export function createChildJob(
  children: Children,
  { input, info, delay, wait, message }: ChildInput,
  position: number,
  catalog: Catalog,
  worker: WorkerCapabilities,
  now: number,
): Child {
  const { profile, step, numbered, balanced } = children;
  const child: Child = { step: numbered ? `${step}-${position}` : step, profile, input };
  if (info) child.info = info;
  if (wait ?? message) return Object.assign(child, wait ? { wait } : { message });
  if (children.afterAll) child.joins = step + FAN_IN_SUFFIX;
  if (delay) child.delayMs = getDelayMs(delay, now);
  if (balanced) child.via = 'balanced';
  else if (!canRunLocally(catalog.profiles.get(profile)?.policy ?? DEFAULT_POLICY, worker)) child.via = 'scheduled';
  return child;
}

/**
 * Creates the fan-in job for `count` children, if any. It is recorded no earlier than the last child, so it cannot
 * start early.
 */
export function createFanInJobs({ step, afterAll }: Children, count: number): Child[] {
  if (!afterAll) return [];
  return [
    { step: step + FAN_IN_SUFFIX, ...afterAll, input: new Uint8Array(), wait: { kind: 'fan-in', children: count } },
  ];
}

export function describeChildJobs({ profile, type }: Children, count: number): ResponseOutcome {
  if (type) return { type, status: 'delivered', note: count === 1 ? `a ${type}` : `${count} ${type}s` };
  return { type: 'profile', status: 'delivered', note: `${count === 1 ? 'a job' : `${count} jobs`} of ${profile}` };
}

function getProfileResponses(profile: string, catalog: Catalog): ProfileResponseSpec[] {
  return catalog.profiles.get(profile)?.spec?.responses.filter(isProfileResponse) ?? [];
}

/** Returns the shortest path of `profile` responses between `from` and `to`, including both. */
function findShortestPath(from: string, to: string, catalog: Catalog): string[] | undefined {
  const paths = new Map([[from, [from]]]);
  for (const [current, path] of paths) {
    if (current === to) return path;
    for (const { profile } of getProfileResponses(current, catalog))
      if (!paths.has(profile)) paths.set(profile, [...path, profile]);
  }
  return undefined;
}

/** Returns an error message that names the loop, if the chain of job `id` would never end. */
export function detectEndlessChain(id: string, profile: string, catalog: Catalog): string | undefined {
  const depth = id.length > MAX_MULTIPLYING_DEPTH * 2 ? getChainDepth(id) : 0;
  if (depth < MAX_MULTIPLYING_DEPTH) return undefined;
  const loops = getProfileResponses(profile, catalog).flatMap(({ profile: next, when }) => {
    const path = findShortestPath(next, profile, catalog);
    return path ? [{ when, text: [profile, ...path].join(' -> ') }] : [];
  });
  const unconditionalLoops = loops.filter(({ when }) => when === undefined).map(({ text }) => text);
  if (unconditionalLoops.length > 1) {
    return `the chain multiplies on every round: it loops through ${unconditionalLoops.join(' and ')}; give these responses a "when"`;
  }
  if (depth < MAX_CHAIN_DEPTH * (isErrorHandlerJob(id) ? 2 : 1)) return undefined;
  const cause = loops[0] ? `: it loops through ${loops[0].text}` : ` at the profile "${profile}"`;
  return `the chain is more than ${MAX_CHAIN_DEPTH} jobs deep${cause}`;
}
