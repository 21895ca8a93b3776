import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import { isPostgresUrl } from '@yardmaster/store';
import { readOldSecret } from '../security/cluster-secret.ts';
import { MIN_SECRET_LENGTH } from '../config/settings.ts';
import { Keyring } from '../security/keyring.ts';
import { createOkResult, createProblem, createWarning, type CheckContext, type CheckResult } from './finding.ts';

const GENERATE_SECRET_HINT = 'Set YARDMASTER_SECRET to the output of "openssl rand -hex 32", the same on every node.';
const COPY_SECRET_HINT =
  'Set YARDMASTER_SECRET to the secret of the other nodes, or to the file "secret" of the first start.';

async function validateSecret(
  secret: string,
  source: string,
  { database, settings }: CheckContext,
): Promise<CheckResult> {
  const keyCheckValue = database?.facts.secret;
  if (secret.length < MIN_SECRET_LENGTH)
    return createProblem(
      `${source} has fewer than ${MIN_SECRET_LENGTH} characters`,
      keyCheckValue ? COPY_SECRET_HINT : GENERATE_SECRET_HINT,
    );
  if (keyCheckValue === undefined) return createOkResult(`${source} is long enough`);
  const oldSecret = await readOldSecret(settings);
  if (oldSecret !== undefined && oldSecret !== secret && new Keyring(oldSecret).keyCheckValue === keyCheckValue) {
    const hint = 'Once every node runs with both, run "yardmaster cluster rotate-secret".';
    return createWarning(`${source} is new, and the old one is still in force`, hint);
  }
  return new Keyring(secret).keyCheckValue === keyCheckValue
    ? createOkResult(`${source} is the cluster's`)
    : createProblem(`${source} is not the one that the cluster in this database uses`, COPY_SECRET_HINT);
}

export async function checkSecret(context: CheckContext): Promise<CheckResult[]> {
  const { secret, data, database } = context.settings;
  if (secret !== undefined) return [await validateSecret(secret, 'the secret', context)];
  const hasCluster = context.database?.facts.secret !== undefined;
  if (isPostgresUrl(database))
    return [createProblem('PostgreSQL needs a secret', hasCluster ? COPY_SECRET_HINT : GENERATE_SECRET_HINT)];

  const file = join(data, 'secret');
  try {
    const result = await validateSecret((await readFile(file, 'utf8')).trim(), `the secret in ${file}`, context);
    const isWorldAccessible = process.platform !== 'win32' && ((await stat(file)).mode & 0o007) !== 0;
    return isWorldAccessible
      ? [result, createWarning(`every user has rights to ${file}`, `Run "chmod 600 ${file}".`)]
      : [result];
  } catch (error) {
    if (getErrorCode(error) === 'EACCES')
      return [createProblem(getErrorMessage(error), 'Run as the user that owns the data directory.')];
    return [
      hasCluster
        ? createProblem(`${file} is missing`, COPY_SECRET_HINT)
        : createOkResult(`the first start makes ${file}`),
    ];
  }
}
