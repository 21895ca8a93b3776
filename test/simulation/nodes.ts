import { startController } from '@yardmaster/controller';
import { readSettings, type RunningNode } from '@yardmaster/node';
import { startWorker } from '@yardmaster/worker';
import { Forwarder } from '../../packages/controller/src/transport/forwarding.ts';
import { Leadership } from '../../packages/controller/src/election/leadership.ts';
import { ProcessInstance, simulator } from './simulator.ts';

export const TOKEN = 'simulated-admin-token-0123456789abcdef';

const leaderships = new WeakMap<ProcessInstance, Leadership>();
const start = Reflect.get(Leadership.prototype, 'start');
Leadership.prototype.start = function () {
  leaderships.set(simulator.current, this);
  return start.call(this);
};
// Forwarding needs a real socket, so a backup delays the request as if there were no leader.
Forwarder.prototype.request = async () => false;

/** A real controller or worker, with a simulated supervisor. */
export class SimulatedNode {
  instance!: ProcessInstance;
  #running: RunningNode | undefined;
  readonly role: 'controller' | 'worker';
  readonly name: string;
  readonly port: number;
  readonly #flags: Record<string, string>;

  constructor(role: 'controller' | 'worker', name: string, port: number, flags: Record<string, string>) {
    this.role = role;
    this.name = name;
    this.port = port;
    this.#flags = flags;
  }

  /** Whether it would act as the leader if it ran now. */
  get isLeader() {
    const { instance } = this;
    return !instance.isDead && simulator.runAs(instance, () => leaderships.get(instance)?.leader !== undefined);
  }

  start() {
    const { role, name, port } = this;
    const instance = (this.instance = new ProcessInstance(name));
    instance.skewMs = simulator.random.pick([0, 0, -3_600_000, -5000, 5000, 3_600_000]);
    this.#running = undefined;
    const nodeFlags = { name, httpPort: String(port), messagePort: String(port + 100), adminToken: TOKEN };
    const settings = readSettings(role, { ...this.#flags, ...nodeFlags, secret: TOKEN }, {});
    simulator.schedule(0, instance, () => {
      (role === 'controller' ? startController : startWorker)(settings).then(
        (running) => {
          this.#running = running;
          void running.node.exitRequested.promise.then((cause) =>
            simulator.fail(`${name} requested an exit: ${String(cause)}`),
          );
        },
        (error: Error) => {
          // Only a database error may fail a start, which is then retried.
          if (!/timed out|terminated/.test(error.message)) simulator.fail(error);
          this.kill(100);
        },
      );
    });
  }

  kill(downMs: number, silently = false) {
    if (this.instance.isDead) return;
    this.instance.end(silently);
    simulator.schedule(downMs, simulator.externalProcess, () => this.start());
  }

  /** Drains the node, then restarts it. */
  restart() {
    const { instance } = this;
    const running = this.#running;
    this.#running = undefined;
    simulator.schedule(0, instance, () => void running?.stop(false).then(() => this.kill(100)));
  }
}
