import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { Writable } from 'node:stream';
import {
  createStorageConfig,
  describeDatabase,
  readStorageSettings,
  findRetiringSecretSource,
  findClusterSecret,
  getSecretError,
} from '@yardmaster/node';
import { getErrorMessage } from '@yardmaster/protocol';
import { syncDirectory, takeBackup } from '@yardmaster/store';
import { explainFileError } from '../file-error.ts';
import { Printer } from '../remote/printer.ts';
import { describeBackup, runWithProgress } from './run-with-progress.ts';

export interface BackupOptions {
  data?: string;
  database?: string;
  config?: string;
  json?: boolean;
  replace?: boolean;
  allowMissing?: boolean;
}

/** Writes to a temporary file, syncs it, and renames it to `file`. Throws if `file` exists and `replace` is not set. */
async function writeFileAtomically<T>(
  file: string,
  replace: boolean | undefined,
  write: (output: Writable) => Promise<T>,
): Promise<T> {
  const existing = await stat(file).catch(() => undefined);
  if (existing && !existing.isFile()) throw new Error(`${file} is not a file: name one, or - for standard output`);
  if (existing && !replace) throw new Error(`${file} exists: name a new file, or add --replace`);
  const tempPath = join(dirname(file), `.${basename(file)}.${randomBytes(4).toString('hex')}.partial`);
  const stream = createWriteStream(tempPath, { flags: 'wx', mode: 0o600, flush: true });
  await once(stream, 'open').catch(explainFileError(file));
  try {
    const result = await write(stream);
    if (!stream.closed) await once(stream, 'close');
    await rename(tempPath, file);
    await syncDirectory(dirname(file));
    return result;
  } finally {
    stream.destroy();
    await rm(tempPath, { force: true });
  }
}

export async function runBackup(file: string, release: string, options: BackupOptions): Promise<void> {
  const { json, replace, allowMissing, ...flags } = options;
  const storage = readStorageSettings(flags);
  const isPiped = file === '-';
  if (isPiped && process.stdout.isTTY) throw new Error('a backup is not text: name a file, or pipe it somewhere');
  if (resolve(file) === resolve(storage.database)) throw new Error(`${file} is the database itself: name a new file`);

  const writeBackup = (output: Writable) =>
    runWithProgress('Copying', (progress, signal) =>
      takeBackup(createStorageConfig(storage), output, { release, allowMissing, progress, signal }),
    ).catch((error: unknown) => {
      throw new Error(`cannot back up the database ${describeDatabase(storage.database)}: ${getErrorMessage(error)}`);
    });
  const { head, incomplete } = await (isPiped
    ? writeBackup(process.stdout)
    : writeFileAtomically(file, replace, writeBackup));

  const print = new Printer(json);
  const { facts, ...contents } = head;
  if (isPiped) print.printNotice(`Backed up ${describeBackup(head)}.`);
  else print.printResult({ file, ...contents, incomplete }, `${file} holds ${describeBackup(head)}.`);
  if (incomplete.length > 0)
    print.printNotice(`Payloads are missing from the chains of these jobs: ${incomplete.join(', ')}`);
  const retiringSecretSource = await findRetiringSecretSource(storage, facts.secret);
  if (retiringSecretSource)
    return print.printNotice(
      `A rotation is under way, and a restore needs the old cluster secret. Keep a copy of ${retiringSecretSource} apart from the backup.`,
    );
  const generatedSecretFile =
    storage.secret === undefined &&
    !(await getSecretError(storage, facts.secret)) &&
    findClusterSecret(storage)?.source;
  if (generatedSecretFile)
    print.printNotice(
      `A restore also needs the cluster secret. Keep a copy of ${generatedSecretFile} apart from the backup.`,
    );
}
