import { setTimeout as sleep } from 'node:timers/promises';
import type { DatabaseInspector } from '../../support/database-inspector.ts';
import type { NodeProcess } from '../../support/node-process.ts';
import type { Random } from '../../support/random.ts';
import { OPERATOR_FAULT_KINDS } from './operator-kinds.ts';
import type { TestEnvironment } from './environment.ts';

/** The context passed to each fault. */
export interface FaultContext extends TestEnvironment {
  random: Random;
  leader: NodeProcess;
  worker: NodeProcess;
  /** Resolves when the fault is to end. */
  waitForFaultEnd: () => Promise<void>;
  inspector: DatabaseInspector;
  /** Polls until `check` gives a truthy value, and rejects after a timeout. */
  waitUntil: (description: string, check: () => Promise<unknown>) => Promise<unknown>;
  /** Run once the cluster is idle. Each rejects if its check fails. */
  finalChecks: (() => Promise<void>)[];
}

export interface FaultKind {
  /** Without `postgres` the fault does not apply. If any other requirement is missing, it is reported as skipped. */
  requirements?: ('machines' | 'disk' | 'postgres' | 'bouncer')[];
  /** Injects the fault, and resolves once it has been removed. */
  inject(context: FaultContext): Promise<void>;
}

type NodeSelector = (context: FaultContext) => NodeProcess[];

const selectLeader: NodeSelector = (context) => [context.leader];
const selectWorker: NodeSelector = (context) => [context.worker];
const selectAny: NodeSelector = (context) => [context.random.pick([context.leader, context.worker])];
const selectSeveral: NodeSelector = ({ random, cluster }) =>
  random.shuffle(cluster.nodes).slice(0, random.pick([2, 3]));
const selectAll: NodeSelector = ({ cluster }) => cluster.nodes;

const createKillFault = (selectNodes: NodeSelector): FaultKind => ({
  async inject(context) {
    const victims = selectNodes(context);
    await Promise.all(victims.map((node) => node.kill()));
    await sleep(context.random.between(0, 1500));
    await Promise.all(victims.map((node) => node.start()));
  },
});

const createFreezeFault = (selectNodes: NodeSelector): FaultKind => ({
  async inject(context) {
    const victims = selectNodes(context);
    for (const node of victims) node.signal('SIGSTOP');
    await context.waitForFaultEnd();
    for (const node of victims) node.signal('SIGCONT');
  },
});

const createPartitionFault = (
  selectNodes: NodeSelector,
  from: 'all' | 'nodes' | 'hub',
  direction?: 'in' | 'out',
): FaultKind => ({
  requirements: from === 'hub' ? ['postgres', 'machines'] : ['machines'],
  async inject(context) {
    const heal = context.machines!.cut(selectNodes(context)[0].name, from, direction);
    await context.waitForFaultEnd();
    heal();
  },
});

const createCrashFault = (server: 'postgres' | 'bouncer'): FaultKind => ({
  requirements: ['postgres', server],
  async inject(context) {
    await context[server]!.crash();
    await context.waitForFaultEnd();
    await context[server]!.start();
  },
});

export const FAULT_KINDS: Record<string, FaultKind> = {
  'kill a worker': createKillFault(selectWorker),
  'kill the leader': createKillFault(selectLeader),
  'kill several': createKillFault(selectSeveral),
  'kill all': createKillFault(selectAll),
  'kill a node under its parent': {
    async inject(context) {
      const [node] = selectAny(context);
      const from = node.output.length;
      process.kill(node.pid, 'SIGKILL');
      await node.waitForOutput(/ serves http/, from);
    },
  },
  'freeze a worker': createFreezeFault(selectWorker),
  'freeze the leader': createFreezeFault(selectLeader),
  'freeze several': createFreezeFault(selectSeveral),
  'freeze all': createFreezeFault(selectAll),
  'crash the database': createCrashFault('postgres'),
  'crash PgBouncer': createCrashFault('bouncer'),
  'fill the disk': {
    requirements: ['disk'],
    async inject({ disk, postgres, waitForFaultEnd }) {
      const free = disk!.fill();
      await waitForFaultEnd();
      free();
      // PostgreSQL shuts down if it cannot write its WAL, and must be restarted.
      await postgres?.crash();
      await postgres?.start();
    },
  },
  'cut a worker off': createPartitionFault(selectWorker, 'all'),
  'cut the leader off': createPartitionFault(selectLeader, 'all'),
  'cut a node from the others': createPartitionFault(selectAny, 'nodes'),
  'cut a node from the database': createPartitionFault(selectAny, 'hub'),
  'drop what a node sends': createPartitionFault(selectAny, 'all', 'out'),
  'drop what a node is sent': createPartitionFault(selectAny, 'all', 'in'),
  ...OPERATOR_FAULT_KINDS,
  // The skew persists during subsequent faults.
  'skew the clocks': {
    async inject({ cluster, random, setClock }) {
      for (const { name } of cluster.nodes) setClock(name, random.pick([-1, 1]) * random.pick([5000, 3_600_000]));
      await sleep(1500);
    },
  },
};
