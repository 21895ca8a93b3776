import { fork, type ChildProcess } from 'node:child_process';
import type { Flags } from '../config/setting-specs.ts';

/** Exit code of a node that has printed a fatal error. It is not restarted. */
export const EXIT_REFUSED = 78;
/** Exit code of a node that has drained and requests a restart. */
export const EXIT_RESTART = 75;

/** Any V8 flag makes each thread compile Node's own modules again, which is why `run` sets none. */
export const V8_FLAGS = [
  // Growing the young generation from 1 MB would copy the code that a start loads several times.
  '--min-semi-space-size=8',
  // In a thread's small young generation, the first batch's records survive, and V8 would then pretenure all later
  // ones.
  '--no-allocation-site-pretenuring',
  // Large enough for startup, which then needs no full GC and no subsequent compaction.
  '--initial-old-space-size=48',
  // V8 counts buffers against the old generation's limit. With the default growth, payloads cause repeated full GCs.
  // With much more, a worker exceeds 300 MB on a large file.
  '--heap-growing-percent=180',
  // V8 would compact each thread's heap up to three times after a start. It still does so after real work.
  '--no-memory-reducer-for-small-heaps',
];

const MIN_RESTART_DELAY_MS = 50;
const MAX_RESTART_DELAY_MS = 5000;

export interface NodeStarted {
  name: string;
  url: string;
  data: string;
  files: string;
  /** Whether `httpPort` was 0. */
  anyPort: boolean;
  /** Flags that bind the same ports after a restart, even if they were configured as 0. */
  ports: Flags;
  /** The password of `admin`, if this start generated it. */
  password?: string | undefined;
}

export interface NodeLaunch {
  role: 'controller' | 'worker';
  flags: Flags;
}

/**
 * A message from the supervisor to its node. `'together'` means that the whole cluster stops, so `drainGrace` is
 * skipped.
 */
export type SupervisorMessage = NodeLaunch | { stop: 'alone' | 'together' };

/** Runs one node in a child process and restarts it, since a job can crash the whole process. */
export class Supervisor {
  /** Resolves with `undefined` if the node exited permanently before it had started. */
  readonly started: Promise<NodeStarted | undefined>;
  /** Resolves with the exit code once the node has exited and will not be restarted. */
  readonly ended: Promise<number>;
  #child: ChildProcess | undefined;
  #stopping = false;

  constructor(entry: URL, launch: NodeLaunch) {
    let onStarted: (started: NodeStarted | undefined) => void;
    this.started = new Promise((resolve) => (onStarted = resolve));
    this.ended = this.#runRestartLoop(entry, launch, (started) => onStarted(started)).finally(() =>
      onStarted(undefined),
    );
  }

  stop(mode: 'alone' | 'together'): void {
    this.#stopping = true;
    this.#child?.send({ stop: mode } satisfies SupervisorMessage, () => {});
  }

  async #runRestartLoop(entry: URL, launch: NodeLaunch, onStarted: (started: NodeStarted) => void): Promise<number> {
    let delayMs = MIN_RESTART_DELAY_MS;
    let hasRun = false;
    while (!this.#stopping) {
      const child = (this.#child = fork(entry, [launch.role], {
        execArgv: [...process.execArgv, ...V8_FLAGS],
      }));
      child.send(launch satisfies SupervisorMessage, () => {});
      child.on('message', (started: NodeStarted) => {
        hasRun = true;
        delayMs = MIN_RESTART_DELAY_MS;
        launch = { ...launch, flags: { ...launch.flags, ...started.ports } };
        onStarted(started);
      });
      const exitStatus = await new Promise<number | string>((resolve) =>
        child.once('exit', (code, signal) => resolve(code ?? signal!)),
      );
      this.#child = undefined;

      if (exitStatus === 0) return 0;
      if (this.#stopping)
        return exitStatus === 'SIGINT' || exitStatus === 'SIGTERM' || exitStatus === EXIT_RESTART ? 0 : 1;
      if (exitStatus === EXIT_REFUSED || (!hasRun && typeof exitStatus === 'number')) return 1;
      if (exitStatus === EXIT_RESTART) continue;
      console.error(`yardmaster: the ${launch.role} ended unexpectedly (${exitStatus}); starting it again`);
      await new Promise((resolve) => setTimeout(resolve, delayMs));
      delayMs = Math.min(delayMs * 2, MAX_RESTART_DELAY_MS);
    }
    return 0;
  }
}
