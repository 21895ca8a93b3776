import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '@yardmaster/protocol';
import { Cron } from 'croner';
import { z } from 'zod';
import type { AgentContext } from './connector.ts';
import { duration } from './duration.ts';

/** A tick this late still counts as on time, so that a failover misses none. */
const GRACE_MS = 15_000;
const MAX_MISSED_TICKS = 1000;
/** The database's clock may step, so a long sleep rereads it at this interval. */
const MAX_SLEEP_MS = 10_000;

const parseCron = (pattern: string, timezone: string): Cron => new Cron(pattern, { timezone, mode: '5-or-6-parts' });

const cronPattern = z.string().superRefine((pattern, context) => {
  try {
    // The library would take a date as a schedule that runs once.
    if (pattern.includes(':')) throw new Error('write five or six fields, such as "30 2 * * *"');
    if (!parseCron(pattern, 'UTC').nextRun()) throw new Error('that day never comes');
  } catch (error) {
    context.addIssue(`"${pattern}" is not a schedule: ${getErrorMessage(error).replace(/^CronPattern: /, '')}`);
  }
});

const timeZone = z.string().superRefine((name, context) => {
  try {
    if (name !== 'UTC') new Intl.DateTimeFormat('en', { timeZone: name });
  } catch {
    context.addIssue(`"${name}" is not a time zone: write a name such as Europe/Berlin or UTC`);
  }
});

export const interval = duration.refine((ms) => ms > 0, 'must be longer than 0s');

/** For an agent's schema. `schedule` takes precedence over `every`, so an agent may give `every` a default. */
export const scheduleOptions = {
  every: interval.optional().describe('The time between ticks, such as `5m`.'),
  schedule: cronPattern.optional().describe('A cron pattern of five fields, or six with the seconds first.'),
  timezone: timeZone.default('UTC').describe('The time zone of `schedule`, such as `Europe/Berlin`.'),
};

export const missedOption = z
  .enum(['last', 'skip', 'all'])
  .default('last')
  .describe(`Which ticks missed in an outage run afterwards: the last, none, or all (the latest ${MAX_MISSED_TICKS}).`);

export interface Schedule {
  every?: number;
  schedule?: string;
  timezone?: string;
  /** Without it, only the latest of the ticks that are due runs, which is what polling needs. */
  missed?: z.output<typeof missedOption>;
}

interface Calendar {
  getNextTick(after: number): number;
  /** The last `count` ticks up to and including `until`, oldest first. */
  getLatestTicks(count: number, until: number): number[];
}

export function createCalendar({ every, schedule, timezone = 'UTC' }: Schedule): Calendar {
  if (schedule !== undefined) {
    const cron = parseCron(schedule, timezone);
    return {
      getNextTick: (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity,
      getLatestTicks: (count, until) =>
        cron
          .previousRuns(count, new Date(Math.floor(until / 1000) * 1000 + 1000))
          .map((date) => date.getTime())
          .reverse(),
    };
  }
  if (every === undefined) throw new Error('set "schedule" or "every"');
  // Aligned to the Unix epoch, so that every leader computes the same ticks.
  const floorToInterval = (time: number): number => Math.floor(time / every) * every;
  return {
    getNextTick: (after) => floorToInterval(after) + every,
    getLatestTicks: (count, until) =>
      Array.from({ length: count }, (_, index) => floorToInterval(until) - (count - 1 - index) * every),
  };
}

function getDueTicks(calendar: Calendar, missed: Schedule['missed'], after: number, now: number): number[] {
  const next = calendar.getNextTick(after);
  if (next > now) return [];
  if (!missed) return calendar.getNextTick(next) > now ? [next] : calendar.getLatestTicks(1, now);
  const cutoff = now - GRACE_MS;
  if (next > cutoff) return [next];
  if (missed === 'skip') return getDueTicks(calendar, missed, cutoff, now);
  return calendar.getLatestTicks(missed === 'all' ? MAX_MISSED_TICKS : 1, cutoff).filter((tick) => tick > after);
}

/** Sleeps for `ms`, or until `signal` aborts. Never rejects. */
export async function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(Math.min(ms, 2 ** 31 - 1), undefined, { signal }).catch(() => {});
}

/**
 * Yields the time of each tick once it is due on the database's clock, and ends when the signal aborts.
 * `after` is the last tick already handled. Without it `every` ticks immediately, and `schedule` at its next time.
 */
export async function* generateTicks(
  options: Schedule,
  context: Pick<AgentContext, 'now' | 'signal'>,
  after?: number,
): AsyncGenerator<number, void> {
  const calendar = createCalendar(options);
  let last = after ?? context.now() - (options.schedule === undefined ? (options.every ?? 0) : 0);
  while (!context.signal.aborted) {
    const now = context.now();
    const due = getDueTicks(calendar, options.missed, last, now);
    if (due.length === 0)
      await sleepUnlessAborted(Math.min(calendar.getNextTick(now) - now, MAX_SLEEP_MS), context.signal);
    for (last of due) {
      if (context.signal.aborted) return;
      yield last;
    }
  }
}
