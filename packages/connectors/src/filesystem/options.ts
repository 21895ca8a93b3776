import { posix } from 'node:path';
import type { Json } from '@yardmaster/protocol';
import { z } from 'zod';
import { duration } from '../duration.ts';
import { interval } from '../schedule.ts';
import { escapeDirectory, escapeName } from './names.ts';

const TEMPORARY_NAMES = [
  '*.tmp',
  '*.temp',
  '*.part',
  '*.partial',
  '*.filepart',
  '*.crdownload',
  '~$*',
  'Thumbs.db',
  'desktop.ini',
];

const glob = z.string().min(1);
const after = z.enum(['delete', 'archive', 'leave']);
const AFTER_DESCRIPTION = 'What happens to a file once its job is stored.';
const EVERY_DESCRIPTION = 'The polling interval.';
const STABLE_FOR_DESCRIPTION =
  'How long size and time must stay the same. A file that is empty or grew waits three times as long.';

/** The options of an agent on a local directory. */
export const pollOptions = z.strictObject({
  directory: z.string().min(1).describe('The directory to poll.'),
  pattern: z
    .union([glob, z.array(glob).min(1)])
    .default('*')
    .describe('One or more globs for the names to take, ignoring case. One with a slash matches the path.'),
  ignore: z.array(glob).default(TEMPORARY_NAMES).describe('Globs for names to ignore, besides hidden ones.'),
  subfolders: z.boolean().default(false).describe('Also take files from subdirectories.'),
  doneMarker: z
    .string()
    .regex(/^[^/*]+$/, 'write the suffix of the marker, such as .done')
    .optional()
    .describe('A suffix such as `.done`: `a.csv` is taken only once `a.csv.done` or `a.done` exists.'),
  stableFor: duration.prefault('2s').describe(STABLE_FOR_DESCRIPTION),
  every: interval.prefault('500ms').describe(EVERY_DESCRIPTION),
  after: after.default('delete').describe(AFTER_DESCRIPTION),
  archive: z
    .string()
    .min(1)

    .default('archive')
    .describe('Where `after: archive` moves files, relative to `directory`.'),
});

export type PollOptions = z.output<typeof pollOptions>;

/** The options of an agent on a remote server. By default it polls less often, and archives instead of deleting. */
export const remotePollOptions = pollOptions.extend({
  stableFor: duration.prefault('10s').describe(STABLE_FOR_DESCRIPTION),
  every: interval.prefault('30s').describe(EVERY_DESCRIPTION),
  after: after.default('archive').describe(AFTER_DESCRIPTION),
});

const SERVER_OPTIONS = ['connection', 'endpoint', 'user', 'host', 'port', 'bucket'];

/** `Agent.getSourceName` for a directory on a server: `sftp:acme:outbox`. */
export function getRemoteSourceName(options: Readonly<Record<string, Json | undefined>>): string | undefined {
  const server = ['type', ...SERVER_OPTIONS].flatMap(
    (option) => (options[option] as string | number | undefined) ?? [],
  );
  const directory = getLocalSourceName(options);
  return directory && [...server, directory].join(':');
}

/** `Agent.getSourceName` for a local directory: `in/edi`. */
export function getLocalSourceName({
  directory,
  pattern,
}: Readonly<Record<string, Json | undefined>>): string | undefined {
  if (pattern === undefined || typeof directory !== 'string') return undefined;
  return posix.normalize(directory).replace(/(.)\/$/, '$1');
}

export const uploadOptions = z.strictObject({
  directory: z.string().min(1).describe('The directory to write to. It is created if it is missing.'),
  name: z.string().optional().describe("The file's name. By default the input's, with the written format's extension."),
  conflict: z
    .enum(['rename', 'overwrite', 'fail'])
    .default('rename')
    .describe("If the name exists: add the job's id to the new name, replace the old file, or fail the job."),
});

export type UploadOptions = z.output<typeof uploadOptions>;

/** The options of a response on a file system that can rename. */
export const stagedUploadOptions = uploadOptions.extend({
  staging: z
    .boolean()
    .optional()
    .describe('With `false`, the file is written under its final name, for a drop box that allows no staging file.'),
});

export type StagedUploadOptions = z.output<typeof stagedUploadOptions>;

export const uploadTemplates = { directory: escapeDirectory, name: escapeName };

/** `name` selects a directory too if a slash follows an expression in it. */
export function listUploadDestinationOptions({ name = '' }: { name?: string }): string[] {
  return /\}.*\//.test(name) ? ['directory', 'name'] : ['directory'];
}
