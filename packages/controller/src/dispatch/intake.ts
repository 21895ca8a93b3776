import type { Catalog } from '@yardmaster/engine';
import { assertSameSubmission } from '@yardmaster/node';
import { getInlineSize, findClosestMatch, RequestError, type Json } from '@yardmaster/protocol';
import {
  RowRejectedError,
  hashIdempotencyKey,
  type Commit,
  type CommitEntry,
  type NewJob,
  type OpenJob,
} from '@yardmaster/store';
import type { CommitDependencies } from '../leader-service.ts';

export interface Input extends NewJob {
  /** A key that this profile has seen makes no second job. */
  key?: string | undefined;
  /** An agent's new position. */
  cursor?: Json | undefined;
}

export function validateProfileName({ profiles }: Catalog, name: string): RequestError | undefined {
  if (profiles.has(name)) return undefined;
  const suggestion = findClosestMatch(name.slice(0, 100), profiles.keys());
  return new RequestError(
    404,
    `there is no profile ${JSON.stringify(name.slice(0, 100))}${suggestion ? `; did you mean "${suggestion}"?` : ''}`,
  );
}

export function toWriteError(error: Error): RequestError {
  if (error instanceof RowRejectedError) return new RequestError(422, `the input cannot be stored: ${error.message}`);
  return new RequestError(
    503,
    'the leader changed before the input was confirmed; send it again, with the same idempotency key if it had one',
  );
}

/** A group commit entry for one input. After the commit, `seq` is its job's sequence number. */
export abstract class SubmitEntry implements CommitEntry {
  readonly sequenceCount = 1;
  readonly bytes: number;
  readonly uniqueKey: string | undefined;
  seq = 0;
  /** Absent if the key already had a job. */
  job: OpenJob | undefined;
  readonly input: Input;

  constructor(input: Input) {
    this.input = input;
    this.bytes = 100 + getInlineSize(input.input);
    this.uniqueKey = input.key === undefined ? undefined : hashIdempotencyKey(input.profile, input.key);
  }

  write(commit: Commit): void {
    const { input, uniqueKey } = this;
    const existingSeq = commit.getUniqueKeyOwner(uniqueKey);
    this.job = existingSeq === undefined ? commit.accept(input) : undefined;
    this.seq = existingSeq ?? this.job!.seq;
    if (uniqueKey !== undefined && this.job) commit.addUniqueKey(uniqueKey, this.seq, true);
    if (input.cursor !== undefined) commit.setCursor(input.profile, input.cursor);
  }

  abstract onWritten(): void;
  abstract onFailed(error: Error): void;
}

export class AwaitedSubmitEntry extends SubmitEntry {
  readonly #resolve: (accepted: { id: string; repeated: boolean }) => void;
  readonly #reject: (refusal: RequestError) => void;

  constructor(
    input: Input,
    resolve: (accepted: { id: string; repeated: boolean }) => void,
    reject: (refusal: RequestError) => void,
  ) {
    super(input);
    this.#resolve = resolve;
    this.#reject = reject;
  }

  onWritten(): void {
    this.#resolve({ id: String(this.seq), repeated: !this.job });
  }

  onFailed(error: Error): void {
    this.#reject(toWriteError(error));
  }
}

/** Resolves once the job is durable. Rejects with a `RequestError`. */
export async function submitInput(
  { node, committer }: CommitDependencies,
  input: Input,
): Promise<{ id: string; repeated: boolean }> {
  const rejection = validateProfileName(node.catalog.current, input.profile);
  if (rejection) throw rejection;
  const accepted = await new Promise<{ id: string; repeated: boolean }>((resolve, reject) =>
    committer.add(new AwaitedSubmitEntry(input, resolve, reject)),
  );
  if (!accepted.repeated) return accepted;
  await assertSameSubmission(node.store, accepted.id, input);
  node.store.payloads.discard(input.input);
  return accepted;
}
