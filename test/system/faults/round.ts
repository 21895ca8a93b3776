// Injects faults sequentially into one loaded cluster. `main.ts` spawns this process and receives its result.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { countRows, countUnfinished, DatabaseInspector } from '../../support/database-inspector.ts';
import { Random } from '../../support/random.ts';
import { STOPPED_TICK_PROFILE, PROFILES } from '../../support/workload.ts';
import { FAULT_KINDS } from './kinds.ts';
import { monitorFencing } from './fencing-monitor.ts';
import { Load } from './load.ts';
import { startEnvironment } from './environment.ts';

export interface Plan {
  database: string;
  seed: number;
  /** If undefined, each kind is injected once, for longer than a lease. */
  faults?: number;
  kinds: string[];
  scratch: string;
  isIsolated: boolean;
  /** The directory for the nodes' logs after a failure. */
  logs: string;
}

export interface Result {
  counts: Record<string, number>;
  problems: string[];
}

const TIMEOUT_MS = 90_000;
const LONGER_THAN_A_LEASE_MS = 4500;

const plan: Plan = JSON.parse(process.argv[2]);
for (const signal of ['SIGINT', 'SIGTERM', 'disconnect']) process.on(signal, () => process.exit(1));
const random = new Random(plan.seed);
const environment = await startEnvironment(plan.database, plan.scratch, plan.isIsolated);
const { cluster, query } = environment;
const inspector = new DatabaseInspector();
const problems: string[] = [];
void monitorFencing(query, (description) => problems.push(description));
await cluster.save(...PROFILES);
const client = await cluster.createClient({ timeout: TIMEOUT_MS * 2 });
const load = new Load(cluster, client, inspector, new Random(plan.seed + 1));

async function waitUntil<T>(description: string, poll: () => Promise<T | false | undefined>) {
  const deadline = performance.now() + TIMEOUT_MS;
  for (; performance.now() < deadline; await sleep(50)) {
    const value = await Promise.race([poll(), sleep(5000, undefined, { ref: false })]);
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${description}`);
}

/** Resolves with the leader once the cluster has recovered and delivers again. */
async function waitForRecovery() {
  const isHealthy = async () =>
    (await Promise.all(cluster.nodes.map((node) => node.getHealthStatus()))).every((s) => s === 200);
  await waitUntil('every node to be healthy', isHealthy);
  const before = inspector.deliveryCount;
  await waitUntil('deliveries', async () => inspector.deliveryCount > before + 10);
  return waitUntil('a leader', () => cluster.getLeader());
}

const finalChecks: (() => Promise<void>)[] = [];
let faults = 0;
async function injectAllFaults() {
  for (let remainingKinds: string[] = []; faults < (plan.faults ?? plan.kinds.length); faults++) {
    const leader = await waitForRecovery();
    if (problems.length + inspector.doubled.length > 0) return;
    if (remainingKinds.length === 0) remainingKinds = random.shuffle(plan.kinds);
    const kind = remainingKinds.pop()!;
    const isBrief = plan.faults !== undefined && random.chance(0.4);
    const waitForFaultEnd = () => sleep(isBrief ? random.between(100, 3500) : LONGER_THAN_A_LEASE_MS);
    console.log(`${new Date().toISOString()} ${plan.database} ${faults + 1}: ${kind} (${leader.name} leads)`);
    const worker = random.pick(cluster.workers);
    await FAULT_KINDS[kind].inject({
      ...environment,
      random,
      leader,
      worker,
      waitForFaultEnd,
      inspector,
      waitUntil,
      finalChecks,
    });
  }
  await waitForRecovery();
}

async function waitUntilIdle() {
  load.stopSending();
  await waitUntil('the schedule to stop', () => cluster.save(STOPPED_TICK_PROFILE).catch(() => false));
  await waitUntil('all jobs to end', async () => load.isAllAccepted && (await countUnfinished(query)) === 0);
  const stats = await waitUntil('the counts', () => cluster.getStats().catch(() => false));
  const rows = await countRows(query);
  if (!isDeepStrictEqual(stats, rows))
    problems.push(`/api/stats says ${JSON.stringify(stats)}, and the rows ${JSON.stringify(rows)}`);
}

for (const phase of [injectAllFaults, waitUntilIdle])
  await phase().catch((error: Error) => problems.push(error.message));
for (const check of finalChecks) await check().catch((error: Error) => problems.push(error.message));
load.read();
load.close();
const { lost, doubled, early, failed } = await inspector.findViolations(query);
const { succeeded } = await countRows(query);
// No node may crash, although its supervisor would restart it.
const crashes = cluster.nodes.flatMap(
  ({ output }) => output.match(/the \w+ ended unexpectedly \((?!SIGKILL).*/g) ?? [],
);
problems.push(...[lost, doubled, early, failed, load.errors, crashes].flatMap((list) => list.slice(0, 10)));
if (problems.length > 0) {
  mkdirSync(plan.logs, { recursive: true });
  for (const { name, output } of cluster.nodes) writeFileSync(join(plan.logs, `${plan.database}-${name}.log`), output);
}
const counts = { faults, accepted: inspector.accepted.size, succeeded, delivered: inspector.deliveryCount };
const result: Result = {
  counts: { ...counts, failed: failed.length, lost: lost.length, doubled: doubled.length, early: early.length },
  problems,
};
await cluster.destroy();
await environment.postgres?.stop();
process.send!(result, () => process.exit(0));
