import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { BulkRequest, JobSummary, JobView, ReplayOptions } from '@yardmaster/api';
import type { Chunks } from '@yardmaster/protocol';
import { explainFileError } from '../file-error.ts';
import { pollWhile, withByteProgress } from '../progress.ts';
import { askForConfirmation, sendWithConfirmation } from './confirmation.ts';
import type { CommandContext } from './api-command.ts';
import { sanitizeTerminalText, formatTime, type Columns } from './text.ts';
import { waitForJobEnd } from './submit.ts';

const MAX_SHOWN_KEYS = 10;
const ACTION_VERBS = {
  retry: ['Retry', 'retried'],
  cancel: ['Cancel', 'cancelled'],
  dismiss: ['Dismiss', 'dismissed'],
  replay: ['Replay', 'replayed'],
};

export const JOB_COLUMNS: Columns<JobSummary> = {
  id: (job) => job.id,
  profile: (job) => job.profile,
  status: (job) => job.status,
  node: (job) => job.node,
  created: (job) => formatTime(job.createdAt),
  input: (job) => job.name,
  error: (job) => job.error?.message,
};

function formatKeyField([name, values]: [string, string[]]): [string, string] {
  const more = values.length > MAX_SHOWN_KEYS ? ` and ${values.length - MAX_SHOWN_KEYS} more` : '';
  return [`Key ${name}`, values.slice(0, MAX_SHOWN_KEYS).join(', ') + more];
}

export function showJob({ print }: CommandContext, job: JobView): void {
  print.printOutput(job, () => {
    print.printFields({
      Job: job.id,
      Profile: job.version === null ? job.profile : `${job.profile}, version ${job.version}`,
      Status: job.status,
      Blocked: job.blocked,
      Due: formatTime(job.dueAt),
      Node: job.node,
      Parent: job.parent,
      Replays: job.replay?.of,
      ...Object.fromEntries(Object.entries(job.keys).map(formatKeyField)),
      Created: formatTime(job.createdAt),
      Ended: formatTime(job.endedAt),
      Input: `${job.name === null ? '' : `${job.name}, `}${job.payloadsRemoved ? 'cleaned up' : `${job.input.size} bytes`}`,
      Output: job.output && `${job.output.size} bytes`,
      Error: job.error?.message,
      Resolved: job.resolution && [`by ${job.resolution.by}`, job.resolution.note ?? []].flat().join(': '),
    });
    for (const [index, { node, endedAt, error, responses, logs }] of job.history.entries()) {
      print.printText(`\nAttempt ${index + 1}${node ? ` on ${node}` : ''}, ended ${formatTime(endedAt)}`);
      const lines = [
        ...logs.map((line) => `log: ${line}`),
        ...responses.map(({ type, status, note }) => `${type} response: ${status}${note ? `, ${note}` : ''}`),
        ...(error ? [`error: ${error.message}`] : []),
      ];
      for (const line of lines) print.printText(line.replace(/^/gm, '  '));
    }
  });
}

export async function showPayload(
  { api, print }: CommandContext,
  id: string,
  side: 'input' | 'output',
  records = false,
): Promise<void> {
  if (records)
    return print.printText(
      JSON.stringify(await api.call(`GET /jobs/:id/${side}/records`, { params: { id } }), null, 2),
    );
  const response = await api.open(`GET /jobs/:id/${side}`, { params: { id } });
  const size = Number(response.headers['content-length']);
  if (!process.stdout.isTTY) return pipeline(withByteProgress(response, size), process.stdout, { end: false });
  for await (const text of response.setEncoding('utf8')) process.stdout.write(sanitizeTerminalText(text as string));
}

async function openReplacementInput(file: string): Promise<Chunks> {
  const stats = await stat(file).catch(explainFileError(file));
  if (stats.isDirectory()) throw new Error(`${file}: this is a directory, not a file`);
  if (stats.size === 0) throw new Error(`${file} is empty`);
  return withByteProgress(createReadStream(file), stats.size);
}

export async function replayJob(
  context: CommandContext,
  id: string,
  file: string | undefined,
  replayOptions: ReplayOptions,
  { wait, force }: { wait?: boolean; force?: boolean },
): Promise<void> {
  const { api, print } = context;
  const submitted = await sendWithConfirmation(force, async (isForced) => {
    const body = file === undefined ? undefined : await openReplacementInput(file);
    return api.call('POST /jobs/:id/replay', { params: { id }, body, query: { ...replayOptions, force: isForced } });
  });
  if (!wait) return print.printResult(submitted, `Job ${submitted.id} replays job ${id}.`);
  const job = await waitForJobEnd(api, submitted.id);
  showJob(context, job);
  if (job.status !== 'succeeded') process.exitCode = 1;
}

export async function applyActionToJobs(
  { api, print }: CommandContext,
  action: 'retry' | 'cancel' | 'dismiss',
  ids: string[],
  { note, force }: { note?: string; force?: boolean },
): Promise<void> {
  const items: JobView[] = [];
  for (const id of ids) {
    try {
      const send = (isForced?: boolean) =>
        api.call(`POST /jobs/:id/${action}`, { params: { id }, query: { note, force: isForced } });
      items.push(await sendWithConfirmation(force, send));
    } catch (error) {
      print.printNotice(`yardmaster: ${(error as Error).message}`);
      process.exitCode = 1;
    }
  }
  print.printOutput({ items }, () =>
    items.forEach((job) => print.printText(`Job ${job.id}: ${job.resolution ? 'dismissed' : job.status}`)),
  );
}

export async function runBulkAction(
  { api, print }: CommandContext,
  request: BulkRequest,
  { yes, dryRun }: { yes?: boolean; dryRun?: boolean },
): Promise<void> {
  const [verb, done] = ACTION_VERBS[request.action];
  if (dryRun || !yes) {
    const total = await api.call('POST /bulk/count', { json: request });
    const jobs = `${total.exact ? '' : 'at least '}${total.count} ${total.count === 1 ? 'job' : 'jobs'}`;
    if (dryRun || (total.exact && total.count === 0))
      return print.printResult(total, `This would ${request.action} ${jobs}.`);
    const effect = request.action === 'replay' ? ' Their responses are delivered again.' : '';
    if (!(await askForConfirmation(`${verb} ${jobs}?${effect}`, '--yes'))) return void (process.exitCode = 1);
  }
  const started = await api.call('POST /bulk', { json: request });
  const params = { id: started.id };
  process.once('SIGINT', () => void api.call('POST /bulk/:id/stop', { params }).catch(() => process.exit(130)));
  const bulk = await pollWhile(
    started,
    () => api.call('GET /bulk/:id', { params }),
    ({ endedAt, changed, skipped, total }) => endedAt === null && `${changed + skipped} of ${total.count}`,
  );
  const rest = bulk.state === 'done' ? '' : `; ${bulk.state}${bulk.error ? `: ${bulk.error}` : ''}`;
  print.printResult(bulk, `${bulk.changed} ${done}, ${bulk.skipped} skipped${rest}`);
  if (bulk.unconfirmed) {
    print.printNotice(
      `Skipped jobs that are resolved, replayed or otherwise need a confirmation: ${bulk.unconfirmed}. Name one by its id to see the reason, or add --force.`,
    );
  }
  if (bulk.state !== 'done') process.exitCode = 1;
}
