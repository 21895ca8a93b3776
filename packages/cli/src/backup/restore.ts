import { stat } from 'node:fs/promises';
import {
  createStorageConfig,
  describeDatabase,
  readStorageSettings,
  assertExclusiveDataDirectory,
  findRetiringSecretSource,
  findClusterSecret,
  getSecretError,
} from '@yardmaster/node';
import { getErrorMessage } from '@yardmaster/protocol';
import { inspectBackup, restoreBackup } from '@yardmaster/store';
import { explainFileError } from '../file-error.ts';
import { Printer } from '../remote/printer.ts';
import type { BackupOptions } from './backup.ts';
import { describeBackup, runWithProgress } from './run-with-progress.ts';
import { askToHold, getRestoreNotices } from './restore-notices.ts';

export interface RestoreOptions extends Omit<BackupOptions, 'allowMissing'> {
  payloadStore?: string;
  check?: boolean;
  hold?: boolean;
  keepCounters?: boolean;
  withoutSecrets?: boolean;
}

const SECRET_HINT =
  'Set YARDMASTER_SECRET to the secret that the cluster had when the backup was taken; one that was generated is in the ' +
  'file "secret" of its data directory. If it is lost, --without-secrets restores all but the stored secrets';

export async function runRestore(file: string, options: RestoreOptions): Promise<void> {
  const { json, replace, check, withoutSecrets, hold: holdOption, keepCounters, ...flags } = options;
  const storage = readStorageSettings(flags);
  const print = new Printer(json);
  if (!check) assertExclusiveDataDirectory(storage);
  if (file === '-' || !(await stat(file).catch(explainFileError(file))).isFile())
    throw new Error(`${file} is not a file. A backup is read twice, first to check it, so it cannot come from a pipe`);

  const { head, jobs, unfinishedJobs, missing } = await runWithProgress('Checking', (progress, signal) =>
    inspectBackup(file, progress, signal),
  );
  const { facts, ...contents } = head;
  const summary = { file, ...contents, jobs, unfinishedJobs, missing };
  const secretError = withoutSecrets ? undefined : await getSecretError(storage, facts.secret);
  if (missing > 0) print.printNotice(`Payloads that could not be read when the backup was taken: ${missing}.`);
  // `--check` needs no secret, but a configured one must match.
  if (secretError && (!check || findClusterSecret(storage)))
    throw new Error(`${file} is complete, but ${secretError}. ${SECRET_HINT}`);
  const retiringSecretSource = withoutSecrets ? undefined : await findRetiringSecretSource(storage, facts.secret);
  if (retiringSecretSource)
    print.printNotice(
      `This backup needs the old cluster secret, in ${retiringSecretSource}. The new one alone does not fit.`,
    );
  if (check) {
    const secretFits = retiringSecretSource || (findClusterSecret(storage) && !withoutSecrets) ? true : null;
    const secret = secretFits ? 'The cluster secret fits.' : 'No cluster secret was checked.';
    return print.printResult(
      { ...summary, secretFits },
      `${file} is complete: ${describeBackup(head)}, from Yardmaster ${head.release}. ${secret}`,
    );
  }

  const target = `the database ${describeDatabase(storage.database)}`;
  const hold = holdOption ?? (await askToHold(unfinishedJobs));
  const restored = await runWithProgress('Restoring', (progress, signal) =>
    restoreBackup(file, createStorageConfig(storage), {
      replace,
      withoutSecrets,
      hold,
      keepCounters,
      progress,
      signal,
    }),
  ).catch((error: unknown) => {
    throw new Error(`nothing was restored into ${target}: ${getErrorMessage(error)}`);
  });
  const { deletedSecrets } = restored;
  const secrets = retiringSecretSource ? 'both secrets, and run "yardmaster cluster rotate-secret"' : 'the same secret';
  const next = `Start the nodes with ${withoutSecrets ? 'a new secret' : secrets}.`;
  print.printResult({ ...summary, ...restored }, `Restored ${describeBackup(head)}, into ${target}. ${next}`);
  for (const notice of getRestoreNotices(restored, unfinishedJobs)) print.printNotice(notice);
  if (deletedSecrets.length > 0)
    print.printNotice(`Set these secrets again before any worker starts: ${deletedSecrets.join(', ')}`);
}
