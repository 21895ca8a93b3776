// Replaces Node's clocks, timers and random sources with those of the simulator.
import crypto from 'node:crypto';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import { simulator } from './simulator.ts';

class Timer {
  #instance = simulator.current;
  #generation = 0;
  readonly #run: () => void;
  readonly #delayMs: number;
  readonly #repeats;

  constructor(run: () => void, delayMs: number, repeats = false) {
    this.#run = run;
    this.#delayMs = delayMs;
    this.#repeats = repeats;
    this.refresh();
  }

  refresh() {
    const generation = ++this.#generation;
    const fire = () => {
      if (generation !== this.#generation) return;
      if (this.#repeats) this.refresh();
      this.#run();
    };
    simulator.schedule(this.#delayMs, this.#instance, fire, true);
    return this;
  }

  clear() {
    this.#generation++;
  }

  ref = () => this;
  unref = () => this;
}

type Callback = (...values: unknown[]) => void;
const clampDelay = (ms = 1) => (ms >= 1 && ms < 2 ** 31 ? ms : 1);
const clear = (timer: unknown) => timer instanceof Timer && timer.clear();
const getWallClock = () => simulator.date + simulator.current.skewMs;
const getUptimeMs = () => simulator.now - simulator.current.startedAt;
const randomBytes = (size: number) => Buffer.from(Array.from({ length: size }, () => simulator.random.next() * 256));

function sleep(ms: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(Object.assign(new Error('aborted'), { name: 'AbortError', code: 'ABORT_ERR' }));
    if (signal?.aborted) return abort();
    signal?.addEventListener('abort', abort);
    new Timer(() => (signal?.removeEventListener('abort', abort), resolve(value)), clampDelay(ms));
  });
}

export function installFakeRuntime() {
  Object.assign(globalThis, {
    setTimeout: (run: Callback, ms?: number, ...values: unknown[]) => new Timer(() => run(...values), clampDelay(ms)),
    setInterval: (run: Callback, ms?: number) => new Timer(run, clampDelay(ms), true),
    setImmediate: (run: Callback, ...values: unknown[]) => new Timer(() => run(...values), 0.01),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
  });
  Object.assign(timers, { setTimeout: sleep, setImmediate: () => simulator.sleep(0.01) });
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    new Timer(() => controller.abort(new DOMException('timed out', 'TimeoutError')), ms);
    return controller.signal;
  };
  Date.now = getWallClock;
  performance.now = getUptimeMs;
  process.uptime = () => getUptimeMs() / 1000;
  Math.random = () => simulator.random.next();
  Object.assign(crypto, {
    randomBytes,
    randomUUID: () => randomBytes(16).toString('hex'),
    scrypt: (...values: unknown[]) => (values.at(-1) as Callback)(null, Buffer.alloc(32)),
  });
  // A node's local files are real. Asynchronous I/O would complete in an order that the seed does not determine.
  for (const name of Object.keys(fs.promises)) {
    const syncFunction = (fs as never)[`${name}Sync`] as Callback | undefined;
    if (syncFunction && name !== 'open')
      Object.assign(fs.promises, { [name]: async (...all: unknown[]) => syncFunction(...all) });
  }
  syncBuiltinESMExports();
  process.on('uncaughtException', (error) => simulator.fail(error));
}
