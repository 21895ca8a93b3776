import { setTimeout as sleep } from 'node:timers/promises';
import type { Flow, Series, SeriesRange } from '@yardmaster/api';
import type { SeriesRow, Store } from '@yardmaster/store';
import { toIsoString } from '../../http/times.ts';
import type { LeaderService } from '../../leader-service.ts';

const SAMPLE_INTERVAL_MS = 5000;

/** Each range has rows of its own step, so that a week costs no more to show than a quarter of an hour. */
const RANGES: Record<SeriesRange, { step: number; points: number }> = {
  '15m': { step: SAMPLE_INTERVAL_MS, points: 180 },
  '1h': { step: 30_000, points: 120 },
  '6h': { step: 120_000, points: 180 },
  '24h': { step: 600_000, points: 144 },
  '7d': { step: 3_600_000, points: 168 },
};
const RETAINED_POINTS = 182;
const BUCKETS_PER_DOUBLING = 8;

/** Jobs by bucket of latency. Unlike percentiles, these can be added up. */
type Histogram = Record<string, number>;
type CompletionCounts = Pick<SeriesRow, 'succeeded' | 'failed' | 'ended' | 'run_ms'>;

const ZERO_COUNTS: CompletionCounts = { succeeded: 0, failed: 0, ended: 0, run_ms: 0 };

function sumCounts(all: CompletionCounts[]): CompletionCounts {
  const sum = (key: keyof CompletionCounts) => all.reduce((total, one) => total + one[key], 0);
  return { succeeded: sum('succeeded'), failed: sum('failed'), ended: sum('ended'), run_ms: sum('run_ms') };
}

function getPercentile(histogram: Histogram, quantile: number): number | null {
  let remainingCount = Object.values(histogram).reduce((sum, count) => sum + count, 0) * quantile;
  for (const [bucket, count] of Object.entries(histogram)) {
    if ((remainingCount -= count) <= 0) return Math.round(2 ** (Number(bucket) / BUCKETS_PER_DOUBLING) - 1);
  }
  return null;
}

export async function readSeries(store: Store, range: SeriesRange, now: number): Promise<Series> {
  const { step, points } = RANGES[range];
  // The last step that is shown is one whose last sample has been written.
  const first = (Math.floor((now - 1000) / step) - points) * step;
  const rows = new Map((await store.activity.readSeries(step, first)).map((row) => [row.at, row]));
  return {
    stepSeconds: step / 1000,
    points: Array.from({ length: points }, (_, index) => {
      const at = first + index * step;
      const row = rows.get(at);
      const latencies = JSON.parse(row?.latencies ?? '{}') as Histogram;
      return {
        at: toIsoString(at),
        succeeded: row?.succeeded ?? 0,
        failed: row?.failed ?? 0,
        runMs: row?.ended ? Math.round((row.run_ms / row.ended) * 100) / 100 : null,
        latencyP50Ms: getPercentile(latencies, 0.5),
        latencyP95Ms: getPercentile(latencies, 0.95),
        backlog: row?.backlog ?? null,
      };
    }),
  };
}

/** Samples the job counts that commits already maintain into time series, so charts add no per-job cost. */
export class Sampler implements LeaderService {
  /** As of the last sample. */
  flows: Flow[] = [];
  onLatency = (_latencyMs: number): void => {};
  #store: Store;
  #leader: { writer: string; name: string };
  #now: () => number;
  #last: { at: number; totals: Map<string, CompletionCounts> } | undefined;

  constructor(store: Store, leader: { writer: string; name: string }, now: () => number) {
    this.#store = store;
    this.#leader = leader;
    this.#now = now;
  }

  start(signal: AbortSignal): void {
    void this.#runLoop(signal);
  }

  async #runLoop(signal: AbortSignal): Promise<void> {
    const now = this.#now;
    while (!signal.aborted) {
      // The counts of a failed sample go into the next one.
      await this.sample(now()).catch(() => {});
      await sleep(SAMPLE_INTERVAL_MS - ((now() + 100) % SAMPLE_INTERVAL_MS) + 100, undefined, { signal }).catch(
        () => {},
      );
    }
  }

  /** The first call only records the baseline. */
  async sample(now: number): Promise<void> {
    const { activity } = this.#store;
    const tallies = await activity.listCountsByWriter();
    const last = this.#last;
    const totals = new Map<string, CompletionCounts>();
    const changes = tallies.map(({ profile, writer, succeeded, failed, run_ms }) => {
      const before = last?.totals.get(`${profile} ${writer}`) ?? ZERO_COUNTS;
      totals.set(`${profile} ${writer}`, { succeeded, failed, run_ms, ended: 0 });
      // A manual retry decrements the failure count.
      const [succeededCount, failedCount] = [
        Math.max(0, succeeded - before.succeeded),
        Math.max(0, failed - before.failed),
      ];
      return {
        writer,
        succeeded: succeededCount,
        failed: failedCount,
        ended: succeededCount + failedCount,
        run_ms: Math.max(0, run_ms - before.run_ms),
      };
    });
    if (last) {
      const sampled = await activity.sampleOutcomes(last.at);
      const change = sumCounts(changes);
      const backlog = tallies.reduce((sum, { open }) => sum + open, 0);
      const middle = Math.max(last.at, now - SAMPLE_INTERVAL_MS / 2);
      const rows = Object.values(RANGES).map(async ({ step }): Promise<SeriesRow> => {
        const at = Math.floor(middle / step) * step;
        const row = (await activity.readSeries(step, at)).find((found) => found.at === at);
        const latencies = JSON.parse(row?.latencies ?? '{}') as Histogram;
        for (const { latencyMs } of sampled) {
          const bucket = Math.round(Math.log2(Math.max(0, latencyMs) + 1) * BUCKETS_PER_DOUBLING);
          latencies[bucket] = (latencies[bucket] ?? 0) + Math.max(1, Math.round(change.ended / sampled.length));
        }
        return { step, at, backlog, ...sumCounts([row ?? ZERO_COUNTS, change]), latencies: JSON.stringify(latencies) };
      });
      await activity.putSeries(this.#leader.writer, await Promise.all(rows), RETAINED_POINTS);
      for (const { latencyMs } of sampled) this.onLatency(Math.max(0, latencyMs));
      this.flows = this.#computeFlows(changes, sampled, (now - last.at) / 1000);
    }
    this.#last = { at: now, totals };
  }

  /** Jobs that a worker recorded are counted exactly. The leader's are attributed in proportion to `sampled`. */
  #computeFlows(
    changes: { writer: string; ended: number }[],
    sampled: { node: string | null }[],
    seconds: number,
  ): Flow[] {
    const { name } = this.#leader;
    const byWriter = new Map<string, number>();
    for (const { writer, ended } of changes) byWriter.set(writer, (byWriter.get(writer) ?? 0) + ended);
    const all = [...byWriter.values()].reduce((sum, ended) => sum + ended, 0);
    const flow = (from: string | null, to: string, jobs: number): Flow | [] =>
      jobs > 0 ? { from, to, perSecond: Math.round((jobs / seconds) * 10) / 10 } : [];
    const onNode = (to: string) => (all * sampled.filter(({ node }) => node === to).length) / sampled.length;
    const workers = byWriter.get(name) ? [...new Set(sampled.flatMap(({ node }) => node ?? []))].sort() : [];
    return [
      ...workers.flatMap((to) => flow(name, to, onNode(to) - (byWriter.get(to) ?? 0))),
      ...[...byWriter].flatMap(([writer, ended]) => (writer === name ? [] : flow(null, writer, ended))),
    ];
  }
}
