import { deepStrictEqual } from 'node:assert';
import { hash } from 'node:crypto';
import { countRows, countUnfinished, DatabaseInspector } from '../support/database-inspector.ts';
import { STOPPED_TICK_PROFILE, PROFILES } from '../support/workload.ts';
import { SimulatedDatabase } from './database.ts';
import { disk } from './disk.ts';
import { MAX_FAULT_MS, startFault } from './faults.ts';
import { resetNetwork } from './network.ts';
import { SimulatedNode } from './nodes.ts';
import { checkTakeover } from './takeover.ts';
import { SimulatedClients } from './clients.ts';
import { simulator } from './simulator.ts';

const FAULT_PHASE_MS = 20_000;
/** The time in which a cluster must complete all jobs after the last fault. */
const RECOVERY_MS = 40_000;

let runCount = 0;

function createNodes(data: string) {
  const { random } = simulator;
  const createNodesOfRole = (role: SimulatedNode['role'], counts: number[], firstPort: number) =>
    Array.from({ length: random.pick(counts) }, (_, index) => {
      const flags = { data, priority: random.pick(['0', '0', '1']), concurrency: random.pick(['2', '64']) };
      return new SimulatedNode(role, `${role}-${index + 1}`, firstPort + index, flags);
    });
  return [...createNodesOfRole('controller', [1, 2, 2, 3], 1000), ...createNodesOfRole('worker', [1, 2, 3], 2000)];
}

/** Installs the invariant checks that run synchronously in the step that could violate them. */
function installInvariantChecks(database: SimulatedDatabase, inspector: DatabaseInspector, nodes: SimulatedNode[]) {
  const assertStored = (input: string) => {
    if (database.query('select 1 from job where input = ?', Buffer.from(input)).length === 0)
      simulator.fail(`guarantee 1: ${input} was acknowledged before it was stored`);
  };
  disk.onInputRemoved = assertStored;
  disk.onOutput = (directory, input) => {
    simulator.trace(`${input} is delivered to ${directory}`);
    inspector.recordDelivery(directory, input, simulator.now);
    if (inspector.doubled.length > 0) simulator.fail(`guarantee 3: ${inspector.doubled[0]}`);
  };
  database.onBatch = (writer, { changes, error }) => {
    const [{ epoch, holder }] = database.query('select epoch, holder from lease');
    const isStaleLeader = writer.startsWith('epoch-') && (writer !== `epoch-${String(epoch)}` || holder === null);
    if (isStaleLeader && error !== 'fenced' && changes !== 0)
      simulator.fail(`guarantee 4: the leader of ${writer} wrote in epoch ${String(epoch)}`);
    if (/outcome\.seq|job\./.test(error ?? ''))
      simulator.fail(`guarantee 2: ${writer} wrote a job or its end twice: ${error}`);
  };
  const controllers = nodes.filter(({ role }) => role === 'controller');
  const afterStep = () => {
    if (controllers.filter(({ isLeader }) => isLeader).length > 1)
      simulator.fail('guarantee 4: two controllers act as leader');
  };
  return { mustBeStored: assertStored, afterStep };
}

async function runFaultPhase(clients: SimulatedClients, fault: () => void) {
  const { random } = simulator;
  const endsAt = simulator.now + FAULT_PHASE_MS;
  const repeatRandomly = async (meanIntervalMs: number, act: () => void) => {
    for (; simulator.now < endsAt; await simulator.sleep(random.between(0, meanIntervalMs * 2))) act();
  };
  simulator.errorRate = random.pick([0, 0.001, 0.005, 0.02]);
  const sendBurst = () => Array.from({ length: random.pick([1, 1, 2, 8]) }, () => void clients.send());
  await Promise.all([repeatRandomly(400, sendBurst), repeatRandomly(random.pick([1000, 2500]), fault)]);
  simulator.errorRate = 0;
}

async function checkFinalState(clients: SimulatedClients, database: SimulatedDatabase, inspector: DatabaseInspector) {
  const deadline = simulator.now + MAX_FAULT_MS + RECOVERY_MS;
  simulator.schedule(deadline - simulator.now + 10_000, simulator.externalProcess, () =>
    simulator.fail('the cluster never answered again'),
  );
  await clients.save([STOPPED_TICK_PROFILE]);
  const isBusy = async () =>
    clients.pendingCount > 0 ||
    database.isInTransaction ||
    [...disk.files.keys()].some((path) => path.startsWith('in/')) ||
    (await countUnfinished(database.query)) > 0;
  while (simulator.now < deadline && (await isBusy())) await simulator.sleep(250);
  const { lost, doubled, early, failed } = await inspector.findViolations(database.query);
  const violations = [...lost, ...doubled, ...early];
  if (violations.length > 0) throw new Error(`guarantee 2: ${violations.slice(0, 5).join('; ')}`);
  if (simulator.now >= deadline) throw new Error('the cluster never became idle');
  // A job fails after five consecutive worker crashes. No other failure is allowed.
  const unexpectedFailure = failed.find((error) => !error.includes('given up'));
  if (unexpectedFailure) throw new Error(`a valid job failed: ${unexpectedFailure}`);
  deepStrictEqual((await clients.api('GET', '/stats')).jobs, await countRows(database.query));
}

/** Runs one seed: starts a cluster, injects faults under load, then checks that every job ends. */
export async function simulate(seed: number, data: string, isTakeoverOnly: boolean) {
  simulator.reset(seed);
  resetNetwork();
  disk.files.clear();
  const database = await new SimulatedDatabase().open(String(++runCount));
  const inspector = new DatabaseInspector();
  const nodes = createNodes(data);
  const { mustBeStored: assertStored, afterStep } = installInvariantChecks(database, inspector, nodes);
  const clients = new SimulatedClients(nodes, inspector, assertStored);
  let faults = 0;
  for (const node of nodes) node.start();
  await simulator.run(async () => {
    await simulator.sleep(1000);
    await clients.save(PROFILES);
    await simulator.sleep(simulator.random.between(0, 1000));
    void clients.resolveWaits();
    if (isTakeoverOnly) return checkTakeover(nodes, database);
    if (simulator.random.chance(0.3)) await checkTakeover(nodes, database);
    await runFaultPhase(clients, () => (faults++, startFault(nodes, database)));
    if (simulator.random.chance(0.1)) {
      await simulator.sleep(MAX_FAULT_MS);
      database.crash();
      await simulator.sleep(60_000);
      database.isDown = false;
    }
    await checkFinalState(clients, database, inspector);
  }, afterStep);
  const history = database.query('select seq, node, ended_at from outcome');
  if (simulator.failure && simulator.isTracing) console.table(database.query('select * from pending'));
  database.close();
  const { steps, failure } = simulator;
  return { steps, faults, jobs: history.length, failure, digest: hash('sha256', JSON.stringify([steps, history])) };
}
