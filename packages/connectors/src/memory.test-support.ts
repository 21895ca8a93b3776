import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { setImmediate as commit } from 'node:timers/promises';
import type { InputInfo, Json } from '@yardmaster/protocol';
import { onTestFinished } from 'vitest';
import type { Agent, AgentContext, Delivery, Response } from './connector.ts';

export class SimulatedCrash extends Error {}

export interface StoredJob {
  body: Buffer;
  info: InputInfo;
  key?: string;
  streamed: boolean;
}

/** Simulates the JSON serialization of the database and the cluster transport. */
const roundTripJson = (value) => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

/** An in-memory `AgentContext` for one profile. Jobs, keys and the cursor persist across runs, as in the database. */
export class MemoryAgentHost {
  jobs: StoredJob[] = [];
  cursor: Json | undefined;
  problem: string | null = null;
  now = () => Date.now();
  /** Crashes the next run that submits, before or after the commit. */
  crash: 'before store' | 'after store' | undefined;
  /** Awaited before each commit. */
  beforeStore: (() => unknown) | undefined;
  /** If false, bodies are only counted in `bytes`, so that a benchmark does not measure their copying. */
  keepsBodies = true;
  bytes = 0;
  #keys = new Map<string, string>();
  #events = new EventEmitter();
  readonly filesRoot;
  readonly profile;

  constructor(filesRoot = '/nonexistent', profile = `orders-${randomUUID().slice(0, 8)}`) {
    this.filesRoot = filesRoot;
    this.profile = profile;
  }

  /** Runs the agent until `stop`, a crash or the end of the test. `ended` rejects as the agent does. */
  start(agent: Agent, options: unknown) {
    const abort = new AbortController();
    let crashed = false;
    const assertAlive = () => {
      if (crashed) throw new SimulatedCrash('the leader is gone');
    };
    const crashIf = (crashPoint) => {
      if (this.crash === crashPoint) {
        this.crash = undefined;
        crashed = true;
        abort.abort();
      }
      assertAlive();
    };
    const context: AgentContext = {
      profile: this.profile,
      signal: abort.signal,
      filesRoot: this.filesRoot,
      submit: async ({ body, info, key, cursor }) => {
        const streamed = !(body instanceof Uint8Array);
        const chunks: Buffer[] = [];
        const collectChunk = (chunk) => {
          this.bytes += chunk.length;
          if (this.keepsBodies) chunks.push(Buffer.from(chunk));
        };
        if (streamed) for await (const chunk of body) collectChunk(chunk);
        else collectChunk(body);
        await this.beforeStore?.();
        await commit();
        crashIf('before store');
        const existingId = key === undefined ? undefined : this.#keys.get(key);
        const id = existingId ?? String(this.jobs.push({ body: Buffer.concat(chunks), info, key, streamed }));
        if (key !== undefined) this.#keys.set(key, id);
        if (cursor !== undefined) this.cursor = roundTripJson(cursor);
        this.#events.emit('change');
        crashIf('after store');
        return { id, repeated: existingId !== undefined };
      },
      taken: async (keys) => new Set(keys.filter((key) => this.#keys.has(key))),
      loadCursor: async () => roundTripJson(this.cursor),
      saveCursor: async (cursor) => {
        assertAlive();
        this.cursor = roundTripJson(cursor);
      },
      now: () => this.now(),
      problem: (message) => {
        this.problem = message;
        this.#events.emit('change');
      },
    };
    const ended = agent.run(roundTripJson(agent.options.parse(options)), context).catch((error) => {
      if (!crashed) throw error;
    });
    const stop = () => (abort.abort(), ended);
    ended.catch(() => {});
    onTestFinished(() => stop().catch(() => {}));
    /** Resolves once `check` is truthy after a change of `jobs` or `problem`. Rejects if the agent ends first. */
    const until = async (check: () => unknown) => {
      const failed = ended.then(() => Promise.reject(new Error('the agent has ended')));
      failed.catch(() => {});
      while (!check()) await Promise.race([once(this.#events, 'change'), failed]);
    };
    return { ended, stop, until, jobs: (count: number) => until(() => this.jobs.length >= count) };
  }
}

export interface Output {
  /** By default the records as JSON: one alone, several as a list. */
  body?: string | Uint8Array;
  records?: unknown[];
  fileName?: string;
  mediaType?: string;
}

interface AttemptOptions {
  /** Crashes the worker at its first `stage`, before or after the commit. */
  crash?: 'before stage' | 'after stage';
  /** Awaited after each commit of a staging record. */
  afterStage?: () => unknown;
  /** Awaited after each confirmation of ownership. */
  afterConfirmation?: () => unknown;
  signal?: AbortSignal;
}

/** An in-memory `Delivery` provider: staging records, reserved names and shared pools. */
export class MemoryDeliveryHost {
  notes = new Map<string, Json>();
  /** The keys of deliveries that cannot be attempted again. */
  ended = new Set<string>();
  #reserved = new Map<string, string>();
  #shared = new Map<string, { value: unknown; close: (value) => unknown }>();
  #jobCount = 0;
  readonly filesRoot;

  constructor(filesRoot = '/nonexistent') {
    this.filesRoot = filesRoot;
    onTestFinished(() => this.close());
  }

  /** Closes the shared pools, as a worker's shutdown does. */
  async close() {
    const open = [...this.#shared.values()];
    this.#shared.clear();
    await Promise.all(open.map(({ value, close }) => close(value)));
  }

  /** Creates one response of one job. Each call of `deliver` is an attempt, and revokes the earlier attempts. */
  job(response: Response, options: unknown, output: Output) {
    const id = String(++this.#jobCount);
    const key = `${randomUUID().slice(0, 8)}-${id}-0`;
    const { records = [], fileName = `order-${id}.json`, mediaType = 'application/json' } = output;
    const body = Buffer.from(output.body ?? JSON.stringify(records.length === 1 ? records[0] : records));
    const createdAt = Date.now();
    let attemptCount = 0;

    const deliver = async ({
      crash,
      afterStage,
      afterConfirmation,
      signal = new AbortController().signal,
    }: AttemptOptions = {}) => {
      const attempt = ++attemptCount;
      const delivery: Delivery = {
        key,
        jobId: id,
        fileName,
        output: {
          size: body.length,
          mediaType,
          *chunks() {
            for (let start = 0; start < body.length; start += 65_536) yield body.subarray(start, start + 65_536);
          },
        },
        async *records() {
          for (let start = 0; start < records.length; start += 1000) yield records.slice(start, start + 1000);
        },
        filesRoot: this.filesRoot,
        signal,
        staged: this.notes.get(key),
        stage: async (note, name) => {
          await commit();
          if (crash === 'before stage') throw new SimulatedCrash('the worker is gone');
          if (attempt !== attemptCount) throw new Error('the job has gone to another worker');
          if (name !== undefined && (this.#reserved.get(name) ?? id) !== id) return false;
          if (name !== undefined) this.#reserved.set(name, id);
          this.notes.set(key, roundTripJson(note));
          if (crash === 'after stage') throw new SimulatedCrash('the worker is gone');
          await afterStage?.();
          return true;
        },
        isReplyUsed: true,
        confirm: () => {},
        assertOwnership: async () => {
          await commit();
          if (attempt !== attemptCount) throw new Error('the job has gone to another worker');
          await afterConfirmation?.();
        },
        getUpstreamAgents: () => [],
        getJobCreatedAt: async () => createdAt,
        isStaged: async (other) => this.notes.has(other),
        mayRepeat: async (other) => !this.ended.has(other),
        shared: (name, open, close) => {
          if (!this.#shared.has(name)) this.#shared.set(name, { value: open(), close });
          return this.#shared.get(name)!.value as ReturnType<typeof open>;
        },
      };
      return response.deliver(roundTripJson(response.options.parse(options)), delivery);
    };

    /** Records the outcome, which releases the job's reserved names. */
    const end = () => {
      this.notes.delete(key);
      for (const [name, ownerId] of this.#reserved) if (ownerId === id) this.#reserved.delete(name);
    };
    /** Revokes the running attempts, as a cancellation does. */
    const revoke = () => void attemptCount++;
    return { id, key, deliver, end, revoke };
  }

  /** Runs one attempt, then records the outcome. */
  async deliver(response: Response, options: unknown, output: Output) {
    const job = this.job(response, options, output);
    const delivered = await job.deliver();
    job.end();
    return delivered;
  }
}
