import { setTimeout as sleep } from 'node:timers/promises';

/** The time limit of a latency measurement, which a contender that polls reaches before its job count. */
const LATENCY_TIMEOUT_MS = 12_000;

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function summarizeLatencies({ warmUp }, times) {
  const sorted = times.slice(Math.min(warmUp, times.length >> 1)).sort((a, b) => a - b);
  return { medianMs: median(sorted), p99Ms: sorted[Math.floor(sorted.length * 0.99)] };
}

/** The same procedure for every contender: a warm-up, then either latency or throughput up to the last outcome. */
export async function measure({ warmUp, jobs, measuresLatency }, contender) {
  if (measuresLatency) {
    const times = [];
    const deadline = performance.now() + LATENCY_TIMEOUT_MS;
    while (times.length < warmUp + jobs && performance.now() < deadline) {
      times.push(await contender.runSingleJob(times.length));
      await sleep(5);
    }
    return { count: times.length, ...summarizeLatencies({ warmUp }, times) };
  }
  const runJobs = async (from, to) => {
    await contender.submitRange(from, to);
    while ((await contender.countCompleted()) < to) await sleep(10);
  };
  await runJobs(0, warmUp);
  const start = performance.now();
  await runJobs(warmUp, warmUp + jobs);
  return { count: warmUp + jobs, perSecond: (jobs * 1000) / (performance.now() - start) };
}
