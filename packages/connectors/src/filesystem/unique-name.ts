import { TargetError, type Delivery } from '../connector.ts';
import { getAlternativePath } from './names.ts';
import type { UploadOptions } from './options.ts';

const MAX_ALTERNATIVE_NAMES = 100;
/** Well below a worker's lease. */
const MAX_CONFIRMATION_AGE_MS = 1000;

/**
 * The staging record, committed before a file is published. It is stored, so its keys are fixed. Release 0.1.0 wrote
 * only the first three.
 */
export type StagingRecord = {
  address: string;
  target: string;
  /** The path of the staging file, on systems that have one. */
  hidden?: string;
  /** The identity of the staging file's directory, on a local disk. */
  directory?: { inode: string; createdAt: number };
  /** Elsewhere, the path of a marker in that directory. */
  marker?: string;
  /** The staging file has been renamed, so the marker may be gone. */
  published?: true;
  /** The server acknowledged the staging file, and removed it when it was closed. */
  collected?: true;
  /** There is no staging file: `target` was free, and is written directly. */
  direct?: true;
};

/** Returns an earlier attempt's staging record for `address`, unless that attempt cleared it. */
export function getStagingRecord(address: string, delivery: Delivery): StagingRecord | undefined {
  const note = delivery.staged as StagingRecord | undefined;
  return note?.address === address ? note : undefined;
}

/**
 * Stages `note` with each target name that `conflict` allows, until `publish` resolves true. Resolves with that name,
 * or `undefined` if all are in use. `isAvailable` runs before a name is staged.
 */
export async function publishWithUniqueName(
  note: StagingRecord,
  conflict: UploadOptions['conflict'],
  delivery: Delivery,
  publish: (target: string) => Promise<boolean>,
  isAvailable?: (target: string) => Promise<boolean>,
): Promise<string | undefined> {
  for (let attempt = 0; attempt <= (conflict === 'rename' ? MAX_ALTERNATIVE_NAMES : 0); attempt++) {
    const target = getAlternativePath(note.target, delivery.jobId.replaceAll('.', '-'), attempt);
    // Lowercased, since the target file system may be case-insensitive.
    const reserved = conflict === 'overwrite' ? undefined : (note.address + target).toLowerCase();
    if (isAvailable && !(await isAvailable(target))) continue;
    const requestedAt = performance.now();
    if (!(await delivery.stage({ ...note, target }, reserved))) continue;
    // After a freeze, the confirmation may be stale: the job may have been reassigned since.
    if (performance.now() - requestedAt > MAX_CONFIRMATION_AGE_MS) await delivery.assertOwnership();
    delivery.signal.throwIfAborted();
    if (await publish(target)) return target;
  }
  return undefined;
}

export function createConflictError(location: string): TargetError {
  const hint = 'remove it, or set "conflict" to rename or overwrite';
  return new TargetError(`${location} exists already, or another job is writing it: ${hint}`, { permanent: true });
}

export async function* streamOutput({ output, signal }: Delivery): AsyncGenerator<Uint8Array> {
  for await (const chunk of output.chunks()) {
    signal.throwIfAborted();
    yield chunk;
  }
}
