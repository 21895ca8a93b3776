import { DATABASE, type SimulatedDatabase } from './database.ts';
import { blockTraffic } from './network.ts';
import type { SimulatedNode } from './nodes.ts';
import { simulator } from './simulator.ts';

/** Injects one fault, which ends within `MAX_FAULT_MS`. Faults may overlap. */
export function startFault(nodes: SimulatedNode[], database: SimulatedDatabase) {
  const { random } = simulator;
  // Races are most likely when a fault lasts about as long as a lease.
  const durationMs = random.pick([random.between(0, 500), random.between(2000, 4500), random.between(0, MAX_FAULT_MS)]);
  const scheduleRecovery = (end: () => void) => simulator.schedule(durationMs, simulator.externalProcess, end);
  const target = (random.chance(0.4) && nodes.find(({ isLeader }) => isLeader)) || random.pick(nodes);
  const victims = random.chance(0.8) ? [target] : nodes.filter(() => random.chance(0.7));
  const partition = (name: string, other: string) => {
    const direction = random.pick(['out', 'in', 'both']);
    if (direction !== 'in') scheduleRecovery(blockTraffic(name, other));
    if (direction !== 'out') scheduleRecovery(blockTraffic(other, name));
  };
  const faults: Record<string, (node: SimulatedNode) => void> = {
    kill: (node) => node.kill(durationMs),
    'power cut': (node) => node.kill(durationMs, true),
    restart: (node) => node.restart(),
    freeze: ({ instance }) => (instance.freeze(), scheduleRecovery(() => instance.resume())),
    'cut from the database': ({ name }) => partition(name, DATABASE),
    'cut from the nodes': ({ name }) => nodes.forEach((other) => partition(name, other.name)),
    'cut from all': ({ name }) => [DATABASE, ...nodes.map((other) => other.name)].forEach((to) => partition(name, to)),
    'clock jump': ({ instance }) => (instance.skewMs += Math.round(random.between(-1e7, 1e7))),
    'database crash': () => (database.crash(), scheduleRecovery(() => (database.isDown = false))),
  };
  const kind = random.pick(Object.keys(faults));
  simulator.trace(`FAULT ${kind} for ${Math.round(durationMs)} ms: ${victims.map(({ name }) => name).join(', ')}`);
  victims.forEach(faults[kind]);
}

export const MAX_FAULT_MS = 8000;
