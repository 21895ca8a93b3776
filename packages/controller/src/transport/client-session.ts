import { setMaxListeners } from 'node:events';
import { assertSameSubmission } from '@yardmaster/node';
import {
  INLINE_PAYLOAD_BYTES,
  isStored,
  canSubmit,
  NumberMap,
  RequestError,
  parseTraceContext,
  type SubmissionResults,
  type InputInfo,
  type ClientMessage,
  type Payload,
  type Principal,
  type ServerMessage,
  type Submission,
} from '@yardmaster/protocol';
import type { MessageSocket } from '@yardmaster/protocol/transport';
import { RowRejectedError, type Commit } from '@yardmaster/store';
import { waitForCompletion, type CompletionDependencies } from '../dispatch/wait-for-completion.ts';
import { getStoredCompletion, type CompletedJob } from '../dispatch/completion-notifier.ts';
import { SubmitEntry, validateProfileName, toWriteError, type Input } from '../dispatch/intake.ts';
import { redeemTicket, createTicket } from './tickets.ts';
import type { CommitDependencies } from '../leader-service.ts';

const MAX_QUEUED_BYTES = 32 * 1024 * 1024;
const MAX_UNSENT_BYTES = 256 * 1024 * 1024;
const MAX_AWAITED_JOBS = 100_000;
const MAX_TEXT_LENGTH = 1000;
const MAX_DELAY_MS = 10 * 365 * 86_400_000;
const RECEIPT_CLEANUP_INTERVAL_MS = 5000;
/**
 * A client that awaits completion needs the storage acknowledgement only for flow control, so it is delayed and
 * batched.
 */
const ACK_DELAY_MS = 10;

export type ClientDependencies = CommitDependencies & CompletionDependencies;
export type ClientLink = MessageSocket<ClientMessage, ServerMessage>;

class ClientSubmitEntry extends SubmitEntry {
  readonly #session: ClientSession;
  readonly #submission: Submission;

  constructor(input: Input, session: ClientSession, submission: Submission) {
    super(input);
    this.#session = session;
    this.#submission = submission;
  }

  override write(commit: Commit): void {
    super.write(commit);
    commit.addReceipt(this.#session.id, this.#submission.n, this.seq);
  }

  onWritten(): void {
    if (this.job) this.#session.acknowledgeStored(this.#submission, this.seq, false);
    else this.#session.confirmRepeat(this.#submission, this.seq, this.input.info?.submitter);
  }

  onFailed(error: Error): void {
    // After any other failure the client sends it again, to the next leader.
    if (error instanceof RowRejectedError) this.#session.rejectSubmission(this.#submission, toWriteError(error));
  }
}

function isText(value: unknown): boolean {
  return value === undefined || (typeof value === 'string' && value.length <= MAX_TEXT_LENGTH);
}

/** One client's connection to the leader. Its receipts let it resend after any failure without making a second job. */
export class ClientSession {
  #answers: SubmissionResults | undefined;
  #isSending = false;
  #delayedSendTimer: NodeJS.Timeout | undefined;
  /** The jobs of submissions that reached a leader before this connection. */
  #receipts = new Map<number, number>();
  #waiting = new NumberMap<() => void>();
  #unchecked: [n: number, id: string][] = [];
  /** The tickets of uploads that got no job of their own, by the numbers of their submissions. */
  #unusedTickets = new Map<number, string>();
  #closed = new AbortController();
  #settled = 0;
  #deletedBelow = 0;
  readonly #dependencies: ClientDependencies;
  readonly #restoredAt: number;
  readonly #link: ClientLink;
  readonly id: string;

  /** `restoredAt` is the database time of the last restore, or 0. */
  constructor(dependencies: ClientDependencies, link: ClientLink, id: string, restoredAt: number) {
    this.#restoredAt = restoredAt;
    this.#dependencies = dependencies;
    this.#link = link;
    this.id = id;
    setMaxListeners(0, this.#closed.signal);
    const cleanupTimer = setInterval(() => this.#deleteSettledReceipts(), RECEIPT_CLEANUP_INTERVAL_MS).unref();
    void link.closed.then(() => {
      clearInterval(cleanupTimer);
      this.#closed.abort();
      for (const stop of this.#waiting.values()) stop();
      this.#deleteSettledReceipts();
    });
  }

  async resume(from: number | undefined): Promise<void> {
    if (from !== undefined) {
      await this.#dependencies.committer.flush();
      this.#receipts = await this.#dependencies.node.store.receipts.loadSince(this.id, from);
    }
    this.#link.send({ type: 'welcome' });
  }

  submit(principal: Principal, settled: number, submissions: Submission[]): void {
    const { committer } = this.#dependencies;
    this.#settled = settled;
    if (this.#unusedTickets.size > 0) this.#discardUnusedUploads();
    for (const submission of submissions) {
      const seq = this.#receipts.get(submission.n);
      const input = seq === undefined && this.#createInput(principal, submission);
      if (!input) this.confirmRepeat(submission, seq!, principal.name);
      else if (input instanceof RequestError) this.rejectSubmission(submission, input);
      else committer.add(new ClientSubmitEntry(input, this, submission));
    }
    if (committer.queuedBytes < MAX_QUEUED_BYTES) return;
    this.#link.pause();
    void committer
      .flush()
      .catch(() => {})
      .then(() => this.#link.resume());
  }

  acknowledgeStored({ n: sequenceNumber, wait, body }: Submission, seq: number, isRepeated: boolean): void {
    if (isRepeated && typeof body === 'string') this.#unusedTickets.set(sequenceNumber, body);
    this.#getPendingAnswers(wait && !isRepeated).stored.push(sequenceNumber, seq);
    if (!wait || !this.#link.open) return;
    const id = String(seq);
    this.#waiting.set(
      sequenceNumber,
      this.#dependencies.completions.on(id, (ended) => this.#sendCompletion(sequenceNumber, ended)),
    );
    if (isRepeated) this.#unchecked.push([sequenceNumber, id]);
  }

  /** Answers a submission that already has the job `seq`, by its receipt or by its key. */
  confirmRepeat(submission: Submission, seq: number, submitter: string | undefined): void {
    if (submission.key === undefined) return this.acknowledgeStored(submission, seq, true);
    const confirm = async (): Promise<void> => {
      const input = this.#getPayload(submission.body);
      await assertSameSubmission(this.#dependencies.node.store, String(seq), { input, info: { submitter } });
      this.acknowledgeStored(submission, seq, true);
    };
    // After any other error the client connects again.
    confirm().catch((error: unknown) =>
      error instanceof RequestError ? this.rejectSubmission(submission, error) : this.#link.abort(),
    );
  }

  rejectSubmission({ n: sequenceNumber, body }: Submission, rejection: RequestError): void {
    if (typeof body === 'string') this.#unusedTickets.set(sequenceNumber, body);
    this.sendRejection(sequenceNumber, rejection);
  }

  sendRejection(sequenceNumber: number, { status, message }: RequestError): void {
    this.#getPendingAnswers().refused.push({ n: sequenceNumber, status, message });
  }

  #createInput(
    principal: Principal,
    { n: sequenceNumber, profile, body, name, key, delayMs, trace }: Submission,
  ): Input | RequestError {
    const { node } = this.#dependencies;
    if (!Number.isSafeInteger(sequenceNumber) || typeof profile !== 'string')
      throw new Error('a submission is malformed');
    if (!canSubmit(principal, profile))
      return new RequestError(403, `this token may not submit to ${JSON.stringify(profile.slice(0, 100))}`);
    if (!isText(name) || !isText(key))
      return new RequestError(400, `a name or a key is text of up to ${MAX_TEXT_LENGTH} characters`);
    if (key === '') return new RequestError(400, 'the key is empty; give one or leave it out');
    if (delayMs !== undefined && !(delayMs >= 0 && delayMs <= MAX_DELAY_MS))
      return new RequestError(400, 'a delay lies between 0 and 10 years');
    if (this.#waiting.size >= MAX_AWAITED_JOBS)
      return new RequestError(429, `one client may wait for ${MAX_AWAITED_JOBS} jobs at a time`);
    const rejection = validateProfileName(node.catalog.current, profile) ?? node.admissionControl.rejection;
    if (rejection) return rejection;
    let info: InputInfo | undefined = name === undefined ? undefined : { name };
    if (trace && node.settings.traceUrl) info = { ...info, trace: parseTraceContext(trace) };
    if (key !== undefined) info = { ...info, submitter: principal.name };
    try {
      return { profile, input: this.#getPayload(body, this.#restoredAt), info, key, delayMs };
    } catch (error) {
      return error as RequestError;
    }
  }

  /** Throws a `RequestError` unless `body` is small, or the ticket of an upload. */
  #getPayload(body: Submission['body'], restoredAt?: number): Payload {
    if (body instanceof Uint8Array && body.length <= INLINE_PAYLOAD_BYTES) return body;
    return redeemTicket(this.#dependencies.node, 'upload', typeof body === 'string' ? body : '', restoredAt);
  }

  #sendCompletion(sequenceNumber: number, { output, ...job }: CompletedJob): void {
    this.#waiting.get(sequenceNumber)?.();
    if (!this.#waiting.delete(sequenceNumber)) return;
    const sent = output && isStored(output) ? createTicket(this.#dependencies.node, 'download', output) : output;
    this.#getPendingAnswers().ended.push({ n: sequenceNumber, job: { ...job, output: sent } });
  }

  #rejectRemovedJob(sequenceNumber: number, id: string): void {
    this.#waiting.get(sequenceNumber)?.();
    if (this.#waiting.delete(sequenceNumber))
      this.sendRejection(sequenceNumber, new RequestError(410, `job ${id} has run, and has been cleaned up since`));
  }

  #getPendingAnswers(mayWait = false): SubmissionResults {
    if (mayWait) {
      this.#delayedSendTimer ??= setTimeout(() => this.#send(), ACK_DELAY_MS);
    } else if (!this.#isSending) {
      this.#isSending = true;
      queueMicrotask(() => this.#send());
    }
    return (this.#answers ??= { type: 'answers', stored: [], refused: [], ended: [] });
  }

  #send(): void {
    this.#isSending = false;
    this.#delayedSendTimer = void clearTimeout(this.#delayedSendTimer);
    this.#link.send(this.#answers!);
    this.#answers = undefined;
    if (this.#link.unsentBytes > MAX_UNSENT_BYTES) this.#link.abort();
    // Jobs from before this connection may have ended already. If the lookup fails, the client reconnects.
    if (this.#unchecked.length > 0) this.#checkRepeatedJobs(this.#unchecked.splice(0)).catch(() => this.#link.abort());
  }

  async #checkRepeatedJobs(repeatedJobs: [n: number, id: string][]): Promise<void> {
    const jobs = new Map(
      (await this.#dependencies.node.store.jobs.findAll(repeatedJobs.map(([, id]) => id))).map((job) => [job.id, job]),
    );
    for (const [sequenceNumber, id] of repeatedJobs) {
      const job = jobs.get(id);
      const ended = getStoredCompletion(job);
      if (!job || job.payloadsPurged) this.#rejectRemovedJob(sequenceNumber, id);
      else if (ended) this.#sendCompletion(sequenceNumber, ended);
      // A worker records the completion of its HTTP agent's jobs without notifying the leader.
      else if (job.state === 'owned')
        void waitForCompletion(this.#dependencies, id, this.#closed.signal).then(
          (end) => end && this.#sendCompletion(sequenceNumber, end),
        );
    }
  }

  /** Only after the client has the reply: until then it may resend the submission, which may be accepted. */
  #discardUnusedUploads(): void {
    const { node } = this.#dependencies;
    const discard = async (ticket: string): Promise<void> =>
      node.store.payloads.discardUnused(redeemTicket(node, 'upload', ticket));
    for (const [sequenceNumber, ticket] of this.#unusedTickets)
      if (sequenceNumber < this.#settled && this.#unusedTickets.delete(sequenceNumber)) discard(ticket).catch(() => {});
  }

  #deleteSettledReceipts(): void {
    if (this.#settled === this.#deletedBelow) return;
    this.#deletedBelow = this.#settled;
    this.#dependencies.node.store.receipts.deleteBelow(this.id, this.#settled).catch(() => {});
  }
}
