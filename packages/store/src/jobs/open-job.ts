import type { Checkpoint, Child, InputInfo, Payload, StoredPayload } from '@yardmaster/protocol';

/** An unfinished job, as its writer holds it in memory. */
export interface OpenJob {
  seq: number;
  id: string;
  profile: string;
  createdAt: number;
  input: Payload;
  info: InputInfo | undefined;
  /** The position in the dispatch sequence, or 0 if it has none. */
  position: number;
  attempts: number;
  workerCrashCount: number;
  /** The preferred worker: the one that runs the job's chain. */
  prefer: string | undefined;
  checkpoint: Checkpoint | undefined;
  /** The scopes whose completion an ordering key or a fan-in waits for, outermost first. */
  scopes: string[] | undefined;
  /** The `JobCounts` field that counts the job, if it has a row in `pending`. */
  pending: 'open' | 'waiting' | undefined;
}

export interface NewJob {
  profile: string;
  input: Payload;
  info?: InputInfo | undefined;
  delayMs?: number | undefined;
  via?: Child['via'];
}

export function parsePayload(inline: Uint8Array | null, reference: string | null): Payload | undefined {
  return reference === null ? (inline ?? undefined) : (JSON.parse(reference) as StoredPayload);
}

/** Stores `scopes` as the first member of the `info` JSON, so that jobs without scopes need no extra column. */
export function serializeInfo(info: InputInfo | undefined, scopes: string[] | undefined): string | null {
  return toJson(scopes ? { scopes, ...info } : info);
}

export function parseScopes(text: string | null): string[] | undefined {
  return text?.startsWith('{"scopes":') ? fromJson<{ scopes: string[] }>(text)!.scopes : undefined;
}

export function parseInfo(text: string | null): InputInfo | undefined {
  const stored = fromJson<InputInfo & { scopes?: string[] }>(text);
  delete stored?.scopes;
  return stored;
}

export function fromJson<T>(text: string | null): T | undefined {
  return text === null ? undefined : (JSON.parse(text) as T);
}

/** JSON also escapes what PostgreSQL rejects in text: NUL and lone surrogates. */
export function toJson(value: unknown): string | null {
  return value === undefined ? null : JSON.stringify(value);
}
