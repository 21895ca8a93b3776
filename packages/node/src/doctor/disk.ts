import { constants, existsSync } from 'node:fs';
import { access, readFile, stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isPostgresUrl } from '@yardmaster/store';
import { getFilesMarkerPath } from '../persistent-token.ts';
import { getVariableName } from '../config/setting-specs.ts';
import { createOkResult, createProblem, createWarning, type CheckContext, type CheckResult } from './finding.ts';

const MB = 1024 * 1024;
const TMPFS = 0x01021994;

/** Returns `path`, or its nearest ancestor that exists. */
function findExistingAncestor(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : findExistingAncestor(dirname(path));
}

async function checkDirectory(path: string, setting: 'data' | 'files'): Promise<CheckResult | undefined> {
  const existing = findExistingAncestor(path);
  const hint = `name another directory with ${getVariableName(setting)}.`;
  if (!(await stat(existing)).isDirectory())
    return createProblem(`${existing} is not a directory`, `Move it away, or ${hint}`);
  return access(existing, constants.W_OK | constants.X_OK).then(
    () => undefined,
    () => createProblem(`this user cannot write in ${existing}`, `Give it to this user with chown, or ${hint}`),
  );
}

async function checkSpace({ settings: { data, database, minFreeDisk } }: CheckContext): Promise<CheckResult[]> {
  const { bavail, bsize, type } = await statfs(findExistingAncestor(data));
  const freeMb = Math.floor((bavail * bsize) / MB);
  const message = `${data} has ${freeMb} MB free, and input is refused below ${minFreeDisk} MB`;
  const fix = 'Free some space, keep jobs for a shorter time with YARDMASTER_KEEP_JOBS, or move to a larger disk.';
  const space =
    freeMb >= 2 * minFreeDisk
      ? createOkResult(message)
      : (freeMb < minFreeDisk ? createProblem : createWarning)(message, fix);
  if (type !== TMPFS || isPostgresUrl(database)) return [space];
  return [
    space,
    createWarning(`${data} is in memory, so a reboot loses all jobs`, 'Set YARDMASTER_DATA to a directory on a disk.'),
  ];
}

async function checkMarker({ settings: { files }, database }: CheckContext): Promise<CheckResult | undefined> {
  const marker = await readFile(getFilesMarkerPath(files), 'utf8').catch(() => '');
  // Without a running leader there is nothing to compare: the next leader publishes its own marker.
  const hasLeader = database?.running.some(({ role }) => role === 'controller');
  if (!hasLeader || (database?.facts.files ?? marker.trim()) === marker.trim()) return undefined;
  return createWarning(
    `${files} is not the leader's files root, so a worker here gets no jobs that use relative paths`,
    'If profiles use local files, mount the shared directory and name it with YARDMASTER_FILES.',
  );
}

export async function checkDisk(context: CheckContext): Promise<CheckResult[]> {
  const dataDirectoryFailure = await checkDirectory(context.settings.data, 'data');
  if (dataDirectoryFailure) return [dataDirectoryFailure];
  const files = (await checkDirectory(context.settings.files, 'files')) ?? (await checkMarker(context));
  return [...(await checkSpace(context)), ...(files ? [files] : [])];
}
