import { randomUUID } from 'node:crypto';
import {
  CLIENT_FRAME_BYTES,
  NumberMap,
  type SubmissionResults,
  type CompletedClientJob,
  type Submission,
} from '@yardmaster/protocol';
import type { ClientSocket, ControllerEndpoints } from './controller-endpoints.ts';
import { YardmasterError } from './errors.ts';

/** The limit on sent but unacknowledged bytes. Further submissions are queued. */
const WINDOW_BYTES = 16 * 1024 * 1024;
const FRAME_BYTES = CLIENT_FRAME_BYTES / 8;
const BYTES_PER_SUBMISSION = 1024;
/** The connect timeout starts at this and grows by it per attempt, since the next URL may be the frozen leader's. */
const CONNECT_TIMEOUT_STEP_MS = 400;

export interface PendingCall {
  submission: Submission;
  /** Receives the job's id, or the completed job if `submission.wait` is set. */
  resolve(result: { id: string } | CompletedClientJob): void;
  reject(error: Error): void;
  /** The bytes that it occupies in the window while sent and unacknowledged. */
  bytes: number;
}

/** Tracks one client's calls across connections. Unacknowledged submissions are resent after a reconnect. */
export class Session {
  #id = randomUUID();
  /** By submission number, ascending. */
  #pendingCalls = new NumberMap<PendingCall>();
  #lastNumber = 0;
  #nextToSend = 1;
  #sentBytes = 0;
  #socket: ClientSocket | undefined;
  #hasConnected = false;
  #isConnecting = false;
  #isFlushing = false;
  #onIdle: (() => void) | undefined;
  readonly #controllers: ControllerEndpoints;
  readonly #timeoutMs: number;

  constructor(controllers: ControllerEndpoints, timeoutMs: number) {
    this.#controllers = controllers;
    this.#timeoutMs = timeoutMs;
  }

  /** Fails immediately if all URLs are unreachable, which usually means that they are wrong. */
  connect(): Promise<void> {
    let unreachableCount = 0;
    return this.#connect(
      (_, { status }, elapsedMs) =>
        (unreachableCount = status === 0 ? unreachableCount + 1 : 0) >= this.#controllers.count ||
        elapsedMs > this.#timeoutMs,
    );
  }

  add(call: PendingCall): void {
    this.#pendingCalls.set((call.submission.n = ++this.#lastNumber), call);
    if (!this.#socket) return this.#reconnect();
    if (this.#isFlushing) return;
    this.#isFlushing = true;
    // Runs after pending microtasks, so that the calls triggered by one frame share the next.
    process.nextTick(() => this.#flush());
  }

  /** Waits for pending calls, then closes the socket. `add` must not be called afterwards. */
  async close(): Promise<void> {
    if (this.#pendingCalls.size > 0) await new Promise<void>((resolve) => (this.#onIdle = resolve));
    const socket = this.#socket;
    socket?.send({ type: 'submit', settled: this.#lastNumber + 1, submissions: [] });
    await new Promise(setImmediate);
    socket?.close();
    await socket?.closed;
  }

  get #lowestPendingNumber(): number {
    return this.#pendingCalls.keys().next().value ?? this.#lastNumber + 1;
  }

  async #connect(shouldStop: Parameters<ControllerEndpoints['withFailover']>[1]): Promise<void> {
    let connectTimeoutMs = this.#hasConnected ? 0 : Infinity;
    const socket = await this.#controllers.withFailover(async (url) => {
      const newSocket = await this.#controllers.connect(url, (connectTimeoutMs += CONNECT_TIMEOUT_STEP_MS));
      const welcome = Promise.withResolvers<void>();
      newSocket.onMessage = (message) =>
        message.type === 'welcome' ? welcome.resolve() : this.#handleAnswers(message);
      void newSocket.closed.then((cause) =>
        welcome.reject(cause ?? new YardmasterError(503, 'the controller closed the connection')),
      );
      newSocket.send({
        type: 'hello',
        session: this.#id,
        resumeFrom: this.#hasConnected ? this.#lowestPendingNumber : undefined,
      });
      await welcome.promise;
      return newSocket;
    }, shouldStop);
    this.#hasConnected = true;
    this.#socket = socket;
    this.#nextToSend = this.#lowestPendingNumber;
    this.#sentBytes = 0;
    for (const call of this.#pendingCalls.values()) call.bytes = 0;
    void socket.closed.then((cause) => {
      this.#socket = undefined;
      if (cause) this.#controllers.selectNext();
      this.#reconnect();
    });
    this.#flush();
  }

  /** Does nothing without pending calls: an idle client reconnects on its next call. */
  #reconnect(): void {
    if (this.#isConnecting || this.#socket || this.#pendingCalls.size === 0) return;
    this.#isConnecting = true;
    void this.#connect((_failures, _error, elapsedMs) => elapsedMs > this.#timeoutMs)
      .catch(({ status, message }: YardmasterError) => {
        for (const sequenceNumber of this.#pendingCalls.keys()) {
          const messageSuffix = sequenceNumber < this.#nextToSend ? '; this input may have been stored' : '';
          this.#removeCall(sequenceNumber)?.reject(new YardmasterError(status, message + messageSuffix));
        }
      })
      .finally(() => {
        this.#isConnecting = false;
        this.#reconnect();
      });
  }

  #flush(): void {
    this.#isFlushing = false;
    while (this.#socket && this.#nextToSend <= this.#lastNumber && this.#sentBytes < WINDOW_BYTES) {
      const submissions: Submission[] = [];
      const frameEndBytes = this.#sentBytes + FRAME_BYTES;
      while (this.#nextToSend <= this.#lastNumber && this.#sentBytes < frameEndBytes) {
        const call = this.#pendingCalls.get(this.#nextToSend++);
        if (!call) continue;
        this.#sentBytes += call.bytes = BYTES_PER_SUBMISSION + call.submission.body.length;
        submissions.push(call.submission);
      }
      this.#socket.send({ type: 'submit', settled: this.#lowestPendingNumber, submissions });
    }
  }

  #handleAnswers({ stored, refused, ended }: SubmissionResults): void {
    for (let index = 0; index < stored.length; index += 2) {
      const call = this.#pendingCalls.get(stored[index]!);
      if (call?.submission.wait) this.#releaseWindowBytes(call);
      else this.#removeCall(stored[index]!)?.resolve({ id: String(stored[index + 1]) });
    }
    for (const { n: sequenceNumber, status, message } of refused)
      this.#removeCall(sequenceNumber)?.reject(new YardmasterError(status, message));
    for (const { n: sequenceNumber, job } of ended) this.#removeCall(sequenceNumber)?.resolve(job);
    this.#flush();
  }

  #releaseWindowBytes(call: PendingCall): void {
    this.#sentBytes -= call.bytes;
    call.bytes = 0;
  }

  #removeCall(sequenceNumber: number): PendingCall | undefined {
    const call = this.#pendingCalls.get(sequenceNumber);
    if (call) this.#releaseWindowBytes(call);
    this.#pendingCalls.delete(sequenceNumber);
    if (this.#pendingCalls.size === 0) this.#onIdle?.();
    return call;
  }
}
