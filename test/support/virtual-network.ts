import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { findProgram, isRoot } from './servers.ts';

const NETWORK = '10.77.0';
/** The bridge address, where the test process and the database listen. */
export const BRIDGE_ADDRESS = `${NETWORK}.1`;

/**
 * A command prefix that runs a program in new network, mount and PID namespaces. The kernel removes them when it
 * exits for any reason, and they have no route to the host.
 */
export const ISOLATED = 'unshare --net --mount --pid --fork --kill-child --mount-proc'.split(' ');

/** Returns the missing prerequisite of `ISOLATED` and `VirtualNetwork`, if any. */
export function findMissingIsolationRequirement() {
  if (!isRoot) return 'root';
  const missing = ['unshare', 'ip', 'nft'].filter((name) => !findProgram(name));
  if (missing.length > 0) return missing.join(' and ');
  return spawnSync(ISOLATED[0], [...ISOLATED.slice(1), 'true']).status === 0
    ? undefined
    : 'permission to create namespaces';
}

export function runCommand(command: string, input?: string) {
  const [program, ...rest] = command.split(' ');
  execFileSync(findProgram(program)!, rest, { input, stdio: 'pipe' });
}

/** Network namespaces on one bridge. The process must run under `ISOLATED`. */
export class VirtualNetwork {
  #addresses = new Map<string, string>();

  constructor() {
    if (process.pid !== 1) throw new Error('a virtual network requires a process that runs under ISOLATED');
    mkdirSync('/run/netns', { recursive: true });
    runCommand('mount -t tmpfs names /run/netns');
    runCommand(
      'ip -batch -',
      `link set lo up\nlink add name hub type bridge\naddr add ${BRIDGE_ADDRESS}/24 dev hub\nlink set hub up\n`,
    );
  }

  /** Creates the namespace `name`. Returns its address and the command prefix that runs a program in it. */
  add(name: string) {
    const address = `${NETWORK}.${this.#addresses.size + 10}`;
    this.#addresses.set(name, address);
    const vethCommand = `link add name ${name} type veth peer name eth0 netns ${name}`;
    runCommand('ip -batch -', `netns add ${name}\n${vethCommand}\nlink set ${name} master hub up\n`);
    runCommand(`ip -netns ${name} -batch -`, `link set lo up\naddr add ${address}/24 dev eth0\nlink set eth0 up\n`);
    return { address, prefix: [findProgram('ip')!, 'netns', 'exec', name] };
  }

  /** Silently drops packets between the machine `name` and `from`. Returns a function that ends the partition. */
  cut(name: string, from: 'all' | 'nodes' | 'hub', direction: 'in' | 'out' | 'both' = 'both') {
    const nodes = [...this.#addresses].filter(([other]) => other !== name).map(([, address]) => address);
    const others = `{ ${{ all: [BRIDGE_ADDRESS, ...nodes], nodes, hub: [BRIDGE_ADDRESS] }[from].join(', ')} }`;
    const formatChain = (hook: string, side: string) =>
      `chain ${hook} {\ntype filter hook ${hook} priority 0\nip ${side} ${others} drop\n}\n`;
    const rules =
      (direction === 'out' ? '' : formatChain('input', 'saddr')) +
      (direction === 'in' ? '' : formatChain('output', 'daddr'));
    const nft = `ip netns exec ${name} ${findProgram('nft')}`;
    runCommand(`${nft} table ip cut {\n${rules}}`);
    return () => runCommand(`${nft} delete table ip cut`);
  }
}
