import { Leader } from '../../packages/controller/src/leader.ts';
import { DATABASE, type SimulatedDatabase } from './database.ts';
import { blockTraffic } from './network.ts';
import type { SimulatedNode } from './nodes.ts';
import { simulator } from './simulator.ts';

/** The documented 5 s, less a margin for real machines. */
const TAKEOVER_MS = 4300;
const TAKEOVER_AFTER_KILL_MS = 2000;
/** Longer than a lease. */
const SLOW_OPEN_MS = 7000;

let openDelayMs = 0;
const start = Reflect.get(Leader.prototype, 'start');
Leader.prototype.start = async function () {
  if (openDelayMs > 0) await simulator.sleep(openDelayMs);
  return start.call(this);
};

/** Checks that a failed leader of a healthy cluster is replaced exactly once within the timeout, at any priority. */
export async function checkTakeover(nodes: SimulatedNode[], database: SimulatedDatabase) {
  const controllers = nodes.filter(({ role }) => role === 'controller');
  if (controllers.length < 2) return;
  const old = controllers.find(({ isLeader }) => isLeader)!;
  const getEpoch = () => Number(database.query('select epoch from lease')[0].epoch);
  const before = getEpoch();
  const fault = simulator.random.pick([
    'killed',
    'killed, with slow successors',
    'cut off',
    'left with the database alone',
  ]);
  const isKilled = fault.startsWith('killed');
  openDelayMs = fault.includes('slow') ? SLOW_OPEN_MS : 0;
  const timeoutMs = (isKilled ? TAKEOVER_AFTER_KILL_MS : TAKEOVER_MS) + openDelayMs;
  if (isKilled) old.kill(timeoutMs + 100);
  const peers = isKilled ? [] : [...nodes.map(({ name }) => name), ...(fault === 'cut off' ? [DATABASE] : [])];
  const restorers = peers.flatMap((peer) => [blockTraffic(old.name, peer), blockTraffic(peer, old.name)]);
  await simulator.sleep(timeoutMs);
  openDelayMs = 0;
  if (getEpoch() !== before + 1 || !controllers.some((node) => node !== old && node.isLeader))
    throw new Error(`${old.name} was ${fault}, and not replaced once in time: epoch ${before} became ${getEpoch()}`);
  for (const restore of restorers) restore();
}
