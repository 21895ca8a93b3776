import type { Counters } from '@yardmaster/formats';
import {
  resizeChunks,
  isStored,
  getRootId,
  type Chunks,
  type Payload,
  type Payloads,
  type SharedState,
  type StateChange,
  type StateResult,
  type StoredPayload,
} from '@yardmaster/protocol';
import type { ThreadRpc } from './thread-rpc.ts';

/** The store operations that jobs use. They run on a node's main thread. */
export interface JobServices extends SharedState {
  read(payload: Payload): Chunks;
  write(chunks: Chunks, root: number): Promise<Payload>;
  nextCounterValue(job: string, counter: string, ordinal: number): Promise<number>;
  findOriginalJob(job: string, fingerprint: string, withinMs: number): Promise<string | undefined>;
  isAcknowledged(job: string): Promise<boolean>;
}

export type ServiceCalls = {
  read(payload: StoredPayload): number;
  write(chunks: number, root: number): Promise<Payload>;
  nextCounterValue: JobServices['nextCounterValue'];
  findOriginalJob: JobServices['findOriginalJob'];
  isAcknowledged: JobServices['isAcknowledged'];
  readState: JobServices['readState'];
  changeState: JobServices['changeState'];
};

export function createServiceHandlers(services: JobServices, rpc: () => ThreadRpc<ServiceCalls>): ServiceCalls {
  return {
    read: (payload) => rpc().exportStream(services.read(payload)),
    write: (chunks, root) => services.write(rpc().importStream(chunks), root),
    nextCounterValue: (job, counter, ordinal) => services.nextCounterValue(job, counter, ordinal),
    findOriginalJob: (job, fingerprint, withinMs) => services.findOriginalJob(job, fingerprint, withinMs),
    isAcknowledged: (job) => services.isAcknowledged(job),
    readState: (key) => services.readState(key),
    changeState: (key, change) => services.changeState(key, change),
  };
}

/** One attempt's access to payloads and shared state from its job thread. */
export class RpcJobServices implements Payloads, SharedState {
  #rpc: ThreadRpc<ServiceCalls>;
  #job: string;

  constructor(rpc: ThreadRpc<ServiceCalls>, job: string) {
    this.#rpc = rpc;
    this.#job = job;
  }

  read(payload: Payload): Chunks {
    return isStored(payload) ? this.#readStored(payload) : [payload];
  }

  async write(chunks: Chunks): Promise<Payload> {
    // RPC transmits only an error's message, and the caller must receive its original error.
    let failure: unknown;
    async function* readChunks(): AsyncGenerator<Uint8Array> {
      try {
        yield* resizeChunks(chunks, { copies: true });
      } catch (error) {
        throw (failure = error);
      }
    }
    try {
      return await this.#rpc.call('write', this.#rpc.exportStream(readChunks()), getRootId(this.#job));
    } catch (error) {
      throw failure ?? error;
    }
  }

  readState(key: string): Promise<string | null> {
    return this.#rpc.call('readState', key);
  }

  changeState(key: string, change: StateChange): Promise<StateResult> {
    return this.#rpc.call('changeState', key, change);
  }

  async *#readStored(payload: StoredPayload): AsyncGenerator<Uint8Array> {
    yield* this.#rpc.importStream(await this.#rpc.call('read', payload));
  }
}

/** One attempt's control numbers. The store gives the same number again for the same job, scope, counter and ordinal. */
export class JobCounters implements Counters {
  #rpc: ThreadRpc<ServiceCalls>;
  #job: string;
  #version: number;
  #scope: string;
  #nextOrdinals: Map<string, number> | undefined;

  constructor(rpc: ThreadRpc<ServiceCalls>, job: string, version: number, scope = 'output') {
    this.#rpc = rpc;
    this.#job = job;
    this.#version = version;
    this.#scope = scope;
  }

  next(counter: string): Promise<number> {
    const ordinal = (this.#nextOrdinals ??= new Map<string, number>()).get(counter) ?? 0;
    this.#nextOrdinals.set(counter, ordinal + 1);
    return this.#rpc.call('nextCounterValue', `${this.#job}#${this.#scope}`, counter, ordinal);
  }

  /** The scope includes the version, since in another version `name` may denote a different output. */
  createScope(name: string): Counters {
    return new JobCounters(this.#rpc, this.#job, this.#version, `${name}-v${this.#version}`);
  }
}
