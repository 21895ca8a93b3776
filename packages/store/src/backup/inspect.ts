import { migrations } from '../migrations/migrate.ts';
import { createCorruptionError, readArchive, type BackupHeader } from './archive.ts';
import type { ProgressCallback } from './storage-config.ts';

export interface BackupContents {
  head: BackupHeader;
  jobs: number;
  unfinishedJobs: number;
  /** Payloads that could not be read when the backup was taken. */
  missing: number;
}

/** Reads the entire backup, and rejects unless this release can restore it. */
export async function inspectBackup(
  file: string,
  progress?: ProgressCallback,
  signal?: AbortSignal,
): Promise<BackupContents> {
  let head: BackupHeader | undefined;
  const counts = { rows: 0, jobs: 0, outcomes: 0, payloads: 0, bytes: 0, missing: 0 };
  let firstError: unknown;
  for await (const frame of readArchive(file, signal)) {
    // Errors are deferred, because the checksum at the end diagnoses corruption more precisely.
    try {
      if (frame.type === 'head') head = frame.head;
      if (frame.type === 'rows') {
        if (frame.table === 'job') counts.jobs += frame.rows.length;
        if (frame.table === 'outcome') counts.outcomes += frame.rows.length;
        counts.rows += frame.rows.length;
        progress?.('rows', counts.rows, head!.rows);
      }
      if (frame.type === 'bytes') progress?.('payloads', (counts.bytes += frame.bytes.length), head!.payloadBytes);
      if (frame.type === 'payloadEnd') counts[frame.isWhole ? 'payloads' : 'missing']++;
    } catch (error) {
      firstError ??= error;
    }
  }
  if (firstError || head?.rows !== counts.rows || head.payloads !== counts.payloads + counts.missing)
    throw createCorruptionError(file, 'its contents do not match its header');
  if (head.schema > migrations.length) {
    throw new Error(
      `${file} was taken by Yardmaster ${head.release} at schema version ${head.schema}, and this release knows only ${migrations.length}: use that one or a newer`,
    );
  }
  return { head, jobs: counts.jobs, unfinishedJobs: counts.jobs - counts.outcomes, missing: counts.missing };
}
