import { spawn, type ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const PROGRAM = fileURLToPath(new URL('../../packages/cli/bin/yardmaster.js', import.meta.url));

export type Settings = Record<string, string | number | undefined>;

export function createEnvironment(settings: Settings) {
  const definedSettings = Object.entries(settings).filter(([, value]) => value !== undefined);
  const variables = definedSettings.map(([name, value]) => [
    `YARDMASTER_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`,
    String(value),
  ]);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('YARDMASTER_'));
  return Object.fromEntries([...inherited, ...variables]);
}

/** The real `controller` or `worker` command: a supervisor and its node, in their own process group. */
export class NodeProcess {
  /** Combined stdout and stderr, across restarts. */
  output = '';
  url = '';
  messagePort = 0;
  /** The pid of the node, not of its supervisor. */
  pid = 0;
  exited!: Promise<number | null>;
  #supervisor: ChildProcess | undefined;
  #outputEvents = new EventEmitter().setMaxListeners(0);
  #killAtExit = () => this.signal('SIGKILL');
  readonly role: 'controller' | 'worker';
  readonly settings: Settings;
  readonly prefix: string[];

  /** `prefix` is a command to run it under, such as `ip netns exec`. */
  constructor(role: 'controller' | 'worker', settings: Settings, prefix: string[] = []) {
    this.role = role;
    this.settings = settings;
    this.prefix = prefix;
  }

  get name() {
    return String(this.settings.name);
  }

  get isRunning() {
    return this.#supervisor !== undefined;
  }

  /** Resolves once the node is ready, and rejects if it exits. A restart reuses the previous ports. */
  async start(...args: string[]) {
    const from = this.output.length;
    const [program, ...rest] = [...this.prefix, process.execPath, PROGRAM, this.role, ...args];
    const supervisor = (this.#supervisor = spawn(program, rest, {
      env: createEnvironment(this.settings),
      cwd: '/',
      detached: true,
      stdio: 'pipe',
    }));
    process.setMaxListeners(0).on('exit', this.#killAtExit);
    for (const stream of [supervisor.stdout, supervisor.stderr])
      stream.setEncoding('utf8').on('data', (text) => this.#appendOutput(text));
    this.exited = once(supervisor, 'close').then(([code]) => {
      process.off('exit', this.#killAtExit);
      this.#supervisor = undefined;
      this.#outputEvents.emit('text');
      return code;
    });
    await this.waitForOutput(/ serves http/, from);
    Object.assign(this.settings, { httpPort: new URL(this.url).port, messagePort: this.messagePort });
    return this;
  }

  /** Resolves with the first match of `pattern` in `output` after the offset `from`. Rejects if the node exits. */
  async waitForOutput(pattern: RegExp, from = 0) {
    for (;;) {
      const match = pattern.exec(this.output.slice(from));
      if (match) return match;
      if (!this.isRunning)
        throw new Error(`${this.name} exited without printing ${pattern}:\n${this.output.slice(from)}`);
      await once(this.#outputEvents, 'text');
    }
  }

  /** Signals the supervisor and the node, as a terminal or systemd would. */
  signal(signal: NodeJS.Signals) {
    try {
      if (this.#supervisor) process.kill(-this.#supervisor.pid!, signal);
    } catch {
      // The process group has already exited.
    }
  }

  /** Kills the supervisor and the node, like a machine failure. */
  async kill() {
    this.signal('SIGKILL');
    await this.exited;
  }

  /** Drains the node, and resolves with its exit code. */
  stop() {
    this.#supervisor?.kill('SIGTERM');
    return this.exited;
  }

  async getHealthStatus(path = '/health') {
    return fetch(this.url + path).then(
      async (response) => (await response.arrayBuffer(), response.status),
      () => 0,
    );
  }

  #appendOutput(text: string) {
    const recent = this.output.slice(-300) + text;
    this.output += text;
    const started = [...recent.matchAll(/"pid":(\d+).* serves (https?:[^",]+)(?:, and nodes on port (\d+))?"/g)].at(-1);
    if (started) [this.pid, this.url, this.messagePort] = [Number(started[1]), started[2], Number(started[3] ?? 0)];
    this.#outputEvents.emit('text');
  }
}
