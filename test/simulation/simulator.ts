import { Random } from '../support/random.ts';

const { setImmediate } = globalThis;

/** One process from start to exit. Every event runs in the context of an instance. */
export class ProcessInstance {
  readonly startedAt = simulator.now;
  /** The offset of its wall clock. */
  skewMs = 0;
  isDead = false;
  /** The events deferred while the process is frozen. */
  deferredEvents: Event[] | undefined;
  /** Kernel cleanup on exit. `silently` simulates a power failure, which peers are not notified of. */
  readonly exitHandlers = new Set<(silently: boolean) => void>();
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }

  freeze() {
    this.deferredEvents ??= [];
  }

  /** A resumed process may handle either its timers or its sockets first. */
  resume() {
    const timersFirst = simulator.random.chance(0.5);
    for (const event of this.deferredEvents ?? [])
      simulator.schedule(event.isTimer === timersFirst ? 0 : 0.5, this, event.run);
    this.deferredEvents = undefined;
  }

  end(silently = false) {
    this.isDead = true;
    for (const exitHandler of this.exitHandlers) exitHandler(silently);
    this.exitHandlers.clear();
  }
}

interface Event {
  time: number;
  instance: ProcessInstance;
  run: () => void;
  isTimer: boolean;
}

/**
 * A discrete-event simulator. One event runs at a time, with all the promises that it settles,
 * so a seed determines the entire run.
 */
class Simulator {
  /** Milliseconds since the run began. */
  now = 0;
  steps = 0;
  random = new Random(0);
  current!: ProcessInstance;
  /** The process of the clients, the database server and the network. It never fails. */
  externalProcess!: ProcessInstance;
  /** The probability that a message, a query or a file operation fails or is delayed. */
  errorRate = 0;
  isTracing = false;
  failure: Error | undefined;
  /** Sorted by descending time. */
  #events: Event[] = [];

  reset(seed: number) {
    Object.assign(this, { now: 0, steps: 0, mishaps: 0, failure: undefined, random: new Random(seed) });
    this.#events = [];
    this.current = this.externalProcess = new ProcessInstance('outside');
  }

  /** The wall-clock time without skew, as the database reports it. */
  get date() {
    return Date.UTC(2030, 0, 1) + Math.floor(this.now);
  }

  schedule(delayMs: number, instance: ProcessInstance, run: () => void, isTimer = false) {
    const time = this.now + delayMs;
    this.#events.splice(this.#events.findLastIndex((other) => other.time > time) + 1, 0, {
      time,
      instance,
      run,
      isTimer,
    });
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.schedule(ms, this.current, resolve));
  }

  shouldInjectError() {
    return this.random.chance(this.errorRate);
  }

  /** Returns a random duration in milliseconds for a message or an operation. */
  sampleLatency() {
    return this.shouldInjectError()
      ? this.random.between(0, this.random.pick([50, 500, 4000]))
      : this.random.between(0.05, 4);
  }

  /** Runs a synchronous callback in the context of another process. */
  runAs<T>(instance: ProcessInstance, callback: () => T) {
    const before = this.current;
    this.current = instance;
    const result = callback();
    this.current = before;
    return result;
  }

  trace(message: string) {
    if (this.isTracing) console.log(`${this.now.toFixed(1).padStart(9)} ${this.current.name.padEnd(13)} ${message}`);
  }

  fail(cause: unknown) {
    this.failure ??= cause instanceof Error ? cause : new Error(String(cause));
  }

  /** Runs until `scenario` completes or a failure is recorded. Calls `check` after each step. */
  async run(scenario: () => Promise<void>, check: () => void) {
    let isOver = false;
    this.schedule(0, this.externalProcess, () => void scenario().then(() => (isOver = true), this.fail.bind(this)));
    await new Promise<void>((resolve) => {
      const step = () => {
        check();
        if (isOver || this.failure) return resolve();
        setImmediate(step);
        const event = this.#nextEvent();
        this.current = event.instance;
        this.steps++;
        event.run();
      };
      step();
    });
  }

  #nextEvent() {
    for (;;) {
      const event = this.#events.pop()!;
      this.now = event.time;
      if (event.instance.isDead) continue;
      if (!event.instance.deferredEvents) return event;
      event.instance.deferredEvents.push(event);
    }
  }
}

export const simulator = new Simulator();

/** Formats a message or a batch for the trace, without its payloads. */
export const formatForTrace = (data: unknown) =>
  JSON.stringify(data, (_key, value) => (value?.type === 'Buffer' ? '...' : value));
