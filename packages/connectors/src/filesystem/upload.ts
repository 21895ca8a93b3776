import { posix } from 'node:path';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { TargetError, type Delivered, type Delivery } from '../connector.ts';
import { uploadDirectly } from './direct-upload.ts';
import { isUnreachable, type FileSystem } from './file-system.ts';
import {
  createConflictError,
  streamOutput,
  getStagingRecord,
  publishWithUniqueName,
  type StagingRecord,
} from './unique-name.ts';
import { assertNoLoop } from './loop-guard.ts';
import { getTargetPath } from './names.ts';
import type { StagedUploadOptions } from './options.ts';
import { containsOutput, createProof, isSameDirectory, removeMarker } from './staging-proof.ts';
import { isStorageFull, rethrowAsOutage } from './storage-full.ts';
import { createTempFileName, sweepTempFiles } from './temp-files.ts';

type StagedFileRecord = StagingRecord & { hidden: string };

const DROP_BOX_HINT = 'If the target is a drop box that collects every file or allows no rename, set "staging: false"';

/** Delivers a file once and atomically. A full disk is reported as an outage. */
export async function uploadFile(
  fileSystem: FileSystem,
  options: StagedUploadOptions,
  delivery: Delivery,
): Promise<Delivered> {
  const path = getTargetPath(options, delivery.fileName);
  const target = await deliverFile(fileSystem, path, options, delivery).catch(rethrowAsOutage);
  // A failed sweep does not fail the delivery.
  await sweepTempFiles(fileSystem, posix.dirname(target), delivery).catch(() => {});
  return { note: fileSystem.address + target };
}

/** Resolves with the path that the file was delivered under. */
async function deliverFile(
  fileSystem: FileSystem,
  path: string,
  { conflict, staging }: StagedUploadOptions,
  delivery: Delivery,
): Promise<string> {
  const staged = new StagedUpload(fileSystem, path, conflict, delivery);
  const resumed = await staged.resume();
  if (resumed !== undefined) return resumed;
  await assertNoLoop(fileSystem, path, delivery.getUpstreamAgents());

  // The directories in which the server collected this process's last upload when it was closed.
  const dropBoxes = delivery.shared(
    'drop boxes',
    () => new Set<string>(),
    () => {},
  );
  const directory = fileSystem.address + posix.dirname(path);
  if (staging === false || dropBoxes.has(directory) || getStagingRecord(fileSystem.address, delivery)?.direct) {
    const { target, result } = await uploadDirectly(fileSystem, path, conflict, delivery);
    if (result === 'present') dropBoxes.delete(directory);
    await fileSystem.sync?.(posix.dirname(target));
    return target;
  }
  const { target, isCollected } = await staged.start();
  if (isCollected) dropBoxes.add(directory);
  return target;
}

/**
 * Writes a file under a hidden name, records it as staged, and renames it. After a crash, the staging file's absence
 * from the same directory proves that the rename happened, even if a reader has taken the result. All attempts rename
 * the same staging file, so a worker that has lost the job finds nothing left to publish.
 */
class StagedUpload {
  readonly #fileSystem: FileSystem;
  readonly #path: string;
  readonly #conflict: StagedUploadOptions['conflict'];
  readonly #delivery: Delivery;

  constructor(fileSystem: FileSystem, path: string, conflict: StagedUploadOptions['conflict'], delivery: Delivery) {
    this.#fileSystem = fileSystem;
    this.#path = path;
    this.#conflict = conflict;
    this.#delivery = delivery;
  }

  /** Completes what an earlier attempt staged. Resolves `undefined` if the output has yet to be written. */
  async resume(): Promise<string | undefined> {
    const fileSystem = this.#fileSystem;
    const previousRecord = getStagingRecord(fileSystem.address, this.#delivery);
    if (previousRecord?.hidden === undefined) return undefined;
    const record = { ...previousRecord, hidden: previousRecord.hidden };
    const directory = posix.dirname(record.hidden);
    if (record.published) return removeMarker(fileSystem, record, this.#delivery).then(() => record.target);

    if (await fileSystem.stat(record.hidden)) {
      // The directory may have been copied to another disk, or the record may have no proof yet.
      if (record.marker === undefined) Object.assign(record, await createProof(fileSystem, directory, this.#delivery));
      const target = await this.#rename(record);
      if (target !== undefined) return this.#complete({ ...record, target });
    }
    // The staging file is gone: an earlier attempt, which may still be running, renamed it, or it was lost.
    if (record.collected) return record.hidden;
    const isSame = await isSameDirectory(fileSystem, directory, record, this.#delivery);
    if (isSame || (await containsOutput(fileSystem, record.target, this.#delivery))) return this.#complete(record);
    if (isSame === false) return undefined;
    await this.#clearRecord(record);
    throw new TargetError(
      `cannot determine whether ${fileSystem.address}${record.target} was delivered: its staging file is gone, and the ` +
        'directory may have been replaced. Check with the recipient: a retry delivers the file again',
      { permanent: true },
    );
  }

  async start(): Promise<{ target: string; isCollected?: boolean }> {
    const fileSystem = this.#fileSystem;
    const { note: record, isVerified } = await this.#writeStagingFile();
    const target = await this.#rename(record).catch(async (error: unknown) => {
      const isServerError = getErrorCode(error) !== undefined && !isStorageFull(error);
      if (isVerified || !isServerError) throw error;
      // The server may have collected the upload, so another attempt could make another copy.
      await this.#clearRecord(record);
      throw new TargetError(`${getErrorMessage(error)}. The file may have arrived. ${DROP_BOX_HINT}`, {
        permanent: true,
      });
    });
    if (target !== undefined) return { target: await this.#complete({ ...record, target }) };
    if (record.collected) return { target: record.hidden, isCollected: true };

    const isSame = await isSameDirectory(fileSystem, posix.dirname(record.hidden), record, this.#delivery);
    await this.#clearRecord(record);
    const message = `another program removed ${fileSystem.address}${record.hidden} before it was renamed`;
    if (isSame === false) throw new TargetError(message);
    throw new TargetError(`${message}, and may have processed it. ${DROP_BOX_HINT}`, { permanent: true });
  }

  async #writeStagingFile(): Promise<{ note: StagedFileRecord; isVerified: boolean }> {
    const fileSystem = this.#fileSystem;
    const directory = posix.dirname(this.#path);
    const hidden = posix.join(directory, createTempFileName(this.#delivery.key));
    const record = { address: fileSystem.address, hidden, target: this.#path };
    try {
      const result = await fileSystem.write(hidden, () => streamOutput(this.#delivery));
      if (result === 'missing') return { note: { ...record, collected: true }, isVerified: false };
      if (result === 'unknown') return { note: record, isVerified: false };
      const proof = await createProof(fileSystem, directory, this.#delivery);
      // The directory entry must be durable before staging, or its loss would be mistaken for a delivery.
      await fileSystem.sync?.(directory);
      return { note: { ...record, ...proof }, isVerified: true };
    } catch (error) {
      if (!isUnreachable(error)) await fileSystem.remove(hidden).catch(() => {});
      throw error;
    }
  }

  /** Resolves with the new path, or `undefined` if the staging file is gone. */
  async #rename(record: StagedFileRecord): Promise<string | undefined> {
    const fileSystem = this.#fileSystem;
    const { hidden } = record;
    let isMissing = false;
    const target = await publishWithUniqueName(
      { ...record, target: this.#path },
      this.#conflict,
      this.#delivery,
      async (to) => {
        const moved = await (this.#conflict === 'overwrite'
          ? fileSystem.replace(hidden, to)
          : fileSystem.move(hidden, to));
        isMissing = moved === 'missing';
        return moved !== 'exists';
      },
    );
    if (target !== undefined) return isMissing ? undefined : target;
    // Clear the record first, or the missing file would imply a delivery. Rejects if the job was reassigned.
    await this.#delivery.stage({});
    if (!(await fileSystem.remove(hidden))) return undefined;
    await removeMarker(fileSystem, record, this.#delivery);
    throw createConflictError(fileSystem.address + this.#path);
  }

  async #complete(record: StagedFileRecord): Promise<string> {
    await this.#fileSystem.sync?.(posix.dirname(record.target));
    if (record.marker !== undefined) {
      // `published` replaces the marker as the proof, so it is committed first.
      await this.#delivery.stage({ ...record, published: true });
      await removeMarker(this.#fileSystem, record, this.#delivery);
    }
    return record.target;
  }

  async #clearRecord(record: StagedFileRecord): Promise<void> {
    await this.#delivery.stage({});
    await removeMarker(this.#fileSystem, record, this.#delivery);
  }
}
