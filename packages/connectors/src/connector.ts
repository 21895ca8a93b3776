import type { Chunks, InputInfo, Json, TraceContext } from '@yardmaster/protocol';
import type { z } from 'zod';

/** The settings for one external system. An agent or response has them inline, or names a saved `connection`. */
export interface Connection<Schema extends z.ZodObject = z.ZodObject> {
  type: string;
  description: string;
  options: Schema;
  /** Connects, authenticates and disconnects. Resolves with a one-line summary, and rejects with the cause. */
  test(options: z.output<Schema>, signal: AbortSignal): Promise<string>;
}

/**
 * Reads input from an external system. It runs only on the leader, and has no retry loop: when `run` throws, the error
 * is shown on the profile and `run` is called again after a backoff.
 */
export interface Agent<Schema extends z.ZodObject = z.ZodObject> {
  type: string;
  description: string;
  /** Strict, without `type`, with every option described. Its output is plain JSON. */
  options: Schema;
  /** The connection whose options are among its own. */
  connection?: Connection;
  /**
   * Identifies what it reads from. Profiles whose agents have the same source name can share it by `claim`. `options`
   * are as written, so a saved `connection` is a name. The result is stored with jobs and shown to operators.
   */
  getSourceName?(options: Readonly<Record<string, Json | undefined>>): string | undefined;
  /** Resolves once `context.signal` has aborted and everything is closed. */
  run(options: z.output<Schema>, context: AgentContext): Promise<void>;
}

/** An agent to which senders connect. It has no `run`: every worker serves it with a `Listener`. */
export interface ListeningAgent<Schema extends z.ZodObject = z.ZodObject> extends Pick<
  Agent<Schema>,
  'type' | 'description' | 'options'
> {
  /** Whether the sender can receive the job's output. If so, `options` has `reply`: `output`, `accepted` or templates. */
  canReply: boolean;
  /** The option of `claim` that its input supports. With `name`, `options` has `pattern`. */
  claimBy: 'headers' | 'name';
  /** What identifies an endpoint, for error messages: `method and path`. */
  endpointLabel: string;
  /** See `Agent.getSourceName`. */
  getSourceName(options: z.output<Schema>): string;
  /** Returns a key that is equal for agents that receive the same input. */
  getEndpointKey(options: z.output<Schema>): string;
  /** Whether its input has no content, only `InputInfo`. */
  isBodiless?(options: z.output<Schema>): boolean;
}

export interface AgentInput {
  body: Uint8Array | Chunks;
  info: InputInfo;
  /** The idempotency key: the input's identity at its source. A key that the profile already has creates no job. */
  key?: string;
  /** The agent's new position, saved in the same commit as the job. */
  cursor?: Json;
}

export interface AgentContext {
  profile: string;
  /** Aborts when the node loses leadership or the profile changes. */
  signal: AbortSignal;
  /** The base directory for relative paths. */
  filesRoot: string;
  /**
   * Resolves once the job is on disk; only then may the source be acknowledged or removed.
   * Calls that overlap share a commit, and those with a `Uint8Array` body become jobs in the order of the calls.
   */
  submit(input: AgentInput): Promise<{ id: string; repeated: boolean }>;
  /** Returns the subset of `keys` that already have a job. */
  taken(keys: string[]): Promise<Set<string>>;
  loadCursor(): Promise<Json | undefined>;
  saveCursor(cursor: Json): Promise<void>;
  /** Milliseconds since 1970 on the database's clock. */
  now(): number;
  /** The agents that must not take a file that this one archives. */
  getUpstreamAgents?(): UpstreamAgent[];
  /** Sets the agent's current non-fatal error, which operators see. `null` clears it. */
  problem(message: string | null): void;
}

/** A file agent on the same server whose input leads to a write. If it took the written file, the two would loop. */
export interface UpstreamAgent {
  profile: string;
  options: object;
  /** Whether `file`, which `options` select, would continue the loop. */
  isLoop(file: { subdirectory: string; name: string }): boolean;
}

/** Escapes `value` for its position in an option. `before` is the preceding text. Throws a `DataError` if it cannot. */
export type Escape = (value: string, before: string) => string;

/** Delivers a job's output to an external system. It runs on a worker's main thread, and has no retry loop. */
export interface Response<Schema extends z.ZodObject = z.ZodObject> {
  type: string;
  description: string;
  /** Strict, without `type`, `when` and `empty`, with every option described. Its output is plain JSON. */
  options: Schema;
  /** The connection whose options are among its own. */
  connection?: Connection;
  /**
   * The options whose `${...}` may hold data, by path (`name`, `headers.*`), and how that data is escaped.
   * Every other option sees `${secrets.NAME}` alone.
   */
  templates: Record<string, Escape>;
  /** The templates that select who gets the output. All of its records must agree on them. `options` are not rendered. */
  listDestinationOptions?(options: z.output<Schema>): string[];
  /** Identifies the target host, if data can select it. Each host has its own circuit breaker. */
  host?(options: z.output<Schema>): string;
  /** It calls `delivery.stage` before its first visible effect. Other responses have the output committed for them. */
  stages?: boolean;
  /** It calls `delivery.records`. */
  readsRecords?: boolean;
  /** Whether these options name a path under the files root, which must then be the cluster's. */
  usesFilesRoot?(options: z.output<Schema>): boolean;
  /** A `DataError` fails the job immediately. Any other error is retried, unless it is a permanent `TargetError`. */
  deliver(options: z.output<Schema>, delivery: Delivery): Promise<Delivered>;
}

export interface Delivery {
  /** Identifies this response of this job across clusters. The same on every attempt, and safe in a file name. */
  key: string;
  jobId: string;
  /** Headers that continue the job's trace at the target, while tracing is on. */
  trace?: TraceContext | undefined;
  /** The input's name with the extension of the format written: the default name for a file or an attachment. */
  fileName: string;
  output: { size: number; mediaType: string; chunks(): Chunks };
  records(): AsyncIterable<unknown[]>;
  filesRoot: string;
  /** Aborts on timeout, on cancellation, and when the job is reassigned to another worker. */
  signal: AbortSignal;
  /** The last staging record that `stage` committed for this response, on this attempt or an earlier one. */
  staged: Json | undefined;
  /**
   * Commits the staging record `note` with the job's output, and reserves the target name `reserve` until the job ends.
   * Resolves false, recording nothing, if another job has reserved it. Rejects if this worker no longer owns the job.
   */
  stage(note: Json, reserve?: string): Promise<boolean>;
  /** Whether a later response reads `Delivered.reply`. */
  isReplyUsed: boolean;
  /** Reports that the target has accepted. A later abort does not fail the delivery, so `deliver` must then resolve. */
  confirm(): void;
  /**
   * Resolves once the cluster has confirmed that this worker still holds the job, and rejects if it does not. It costs
   * a commit. Called while the target's locks are held and before its COMMIT, it fences a worker that has lost the job.
   */
  assertOwnership(): Promise<void>;
  /** The agents that must not take a file that this delivery writes. */
  getUpstreamAgents(): UpstreamAgent[];
  /** When the job was created, in milliseconds since 1970. It costs a query. */
  getJobCreatedAt(): Promise<number>;
  /** Whether the delivery with `key` may still publish what it staged. A sweep keeps its temporary files. */
  isStaged(key: string): Promise<boolean>;
  /** Whether the delivery with `key` may be attempted again. */
  mayRepeat(key: string): Promise<boolean>;
  /**
   * Caches one value per `name` in this process, such as a pool. `close` is called when it is idle, and at shutdown.
   */
  shared<T>(name: string, open: () => T, close: (value: T) => unknown): T;
}

export interface Delivered {
  /** The destination, shown on the job's page. Never contains a credential. */
  note: string;
  /** The target's reply. */
  reply?: Json;
}

export class TargetError extends Error {
  override name = 'TargetError';
  readonly advice: {
    /** The target rejected this delivery, so a retry would fail too. */
    permanent?: boolean;
    /** The target is unreachable. */
    down?: boolean;
    /** The target may have applied the delivery. By default it may, unless `permanent` or `down` is set. */
    inDoubt?: boolean;
    /** With `down`: the target's storage is full. The job waits for space, and uses no attempt. */
    full?: boolean;
    retryAfterMs?: number;
  };

  constructor(
    message: string,
    advice: {
      /** The target rejected this delivery, so a retry would fail too. */
      permanent?: boolean;
      /** The target is unreachable. */
      down?: boolean;
      /** The target may have applied the delivery. By default it may, unless `permanent` or `down` is set. */
      inDoubt?: boolean;
      /** With `down`: the target's storage is full. The job waits for space, and uses no attempt. */
      full?: boolean;
      retryAfterMs?: number;
    } = {},
  ) {
    super(message);
    this.advice = advice;
  }
}
