import { hash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestOptions, JobView, SubmitResponse } from '@yardmaster/api';
import { getErrorMessage, RequestError } from '@yardmaster/protocol';
import { explainFileError } from '../file-error.ts';
import { pollWhile, withByteProgress } from '../progress.ts';
import { UnreachableError, type ClusterApi, type Upload } from './api.ts';
import type { CommandContext } from './api-command.ts';

const FAILOVER_TIMEOUT_MS = 15_000;
const RETRY_DELAY_MS = 500;
const WATCH_RETRY_DELAY_MS = 2000;

export interface SubmitOptions {
  wait?: boolean;
  name?: string;
  key?: string;
  delay?: string;
  query?: Record<string, string>;
  watch?: string;
  pattern?: string[];
  subfolders?: boolean;
  after?: string;
  stableFor?: string;
  doneMarker?: string;
}

/** Retries `call` on transient errors for up to `FAILOVER_TIMEOUT_MS`, unless the cluster has never been reached. */
async function retryDuringFailover<T>(call: () => Promise<T>, reached: boolean): Promise<T> {
  let deadline: number | undefined;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      reached ||= !(error instanceof UnreachableError) || error.sent;
      const isTransient = error instanceof UnreachableError || (error instanceof RequestError && error.status >= 500);
      deadline ??= performance.now() + FAILOVER_TIMEOUT_MS;
      if (!isTransient || !reached || performance.now() > deadline) throw error;
      await sleep(RETRY_DELAY_MS);
    }
  }
}

export async function waitForJobEnd(api: ClusterApi, id: string): Promise<JobView> {
  const fetchJob = (wait: string) =>
    retryDuringFailover(() => api.call('GET /jobs/:id', { params: { id }, query: { wait } }), true);
  return pollWhile(
    await fetchJob('1s'),
    () => fetchJob(process.stderr.isTTY ? '1s' : '30s'),
    ({ endedAt, status }) => endedAt === null && `Job ${id} is ${status}`,
  );
}

function submitInput(
  api: ClusterApi,
  profile: string,
  options: SubmitOptions,
  request: Pick<RequestOptions<'POST /profiles/:name/jobs', Upload>, 'body' | 'headers' | 'signal'>,
): Promise<SubmitResponse> {
  return api.call('POST /profiles/:name/jobs', {
    params: { name: profile },
    ...request,
    query: { ...options.query, name: options.name },
    headers: { ...request.headers, 'idempotency-key': options.key, 'yardmaster-delay': options.delay },
  });
}

export async function submitFiles(
  { api, print }: CommandContext,
  profile: string,
  files: string[],
  options: SubmitOptions,
): Promise<void> {
  for (const file of files) {
    if (file !== '-' && (await stat(file).catch(explainFileError(file))).isDirectory()) {
      throw new Error(`${file} is a directory; name its files, or use --watch`);
    }
  }
  const items: ((SubmitResponse | JobView) & { file: string })[] = [];
  try {
    for (const file of files) {
      const fileOptions = { key: randomUUID(), name: file === '-' ? undefined : basename(file), ...options };
      const body = async function* () {
        yield* file === '-' ? process.stdin : withByteProgress(createReadStream(file), (await stat(file)).size);
      };
      const upload = () => submitInput(api, profile, fileOptions, { body: body() });
      // Input from a pipe cannot be read again for a retry.
      const repeatable = file !== '-' && (await stat(file)).isFile();
      const { id } = await (repeatable ? retryDuringFailover(upload, items.length > 0) : upload());
      items.push({ id, file });
      if (!print.json && !options.wait) print.printText(`${file}: job ${id}`);
    }
    for (const [index, { id, file }] of options.wait ? items.entries() : []) {
      const job = await waitForJobEnd(api, id);
      items[index] = { ...job, file };
      if (job.status !== 'succeeded') process.exitCode = 1;
      if (!print.json) print.printText(`${file}: job ${id} ${job.status}${job.error ? `: ${job.error.message}` : ''}`);
    }
  } finally {
    // Report the jobs that were created before a failure.
    if (items.length > 0) print.printOutput({ items }, () => {});
  }
}

/**
 * Runs the `file` agent locally. A file's identity is its idempotency key, so a crash cannot create a duplicate job.
 */
export async function watchDirectory(
  { api, print }: CommandContext,
  profile: string,
  directory: string,
  options: SubmitOptions,
): Promise<void> {
  const { fileAgent, listenForFiles } = await import('@yardmaster/connectors');
  const { pattern, subfolders, after, stableFor, doneMarker } = options;
  const parsed = fileAgent.options.safeParse({ directory, pattern, subfolders, after, stableFor, doneMarker });
  if (!parsed.success)
    throw new Error(parsed.error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`)[0]);

  const abortController = new AbortController();
  const { signal } = abortController;
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => abortController.abort());
  let lastError = '';
  function reportError(message: string | null): void {
    if (message && message !== lastError) print.printNotice(message);
    lastError = message ?? '';
  }

  print.printNotice(`Watching ${directory} for the profile "${profile}". Ctrl-C stops.`);
  while (!signal.aborted) {
    let lastUpload: Promise<SubmitResponse> | undefined;
    try {
      await listenForFiles(parsed.data, {
        profile,
        signal,
        problem: reportError,
        filesRoot: process.cwd(),
        taken: () => Promise.resolve(new Set()),
        async submit({ body, info: { name, params }, key }) {
          const fileOptions = { ...options, name, key: hash('sha256', key!, 'base64url') };
          const headers = { 'yardmaster-params': new URLSearchParams(params).toString() };
          const upload = () => submitInput(api, profile, fileOptions, { body, headers, signal });
          // Upload sequentially, so that jobs are created in file order.
          const { id } = await (lastUpload = lastUpload ? lastUpload.then(upload, upload) : upload());
          print.printText(print.json ? JSON.stringify({ id, file: name }) : `${name}: job ${id}`);
          return { id, repeated: false };
        },
      });
    } catch (error) {
      // Retry while the cluster is unreachable, but not for an invalid token or profile.
      if (error instanceof RequestError && [400, 401, 403, 404].includes(error.status)) throw error;
      reportError(`${getErrorMessage(error)} (trying again)`);
      await sleep(WATCH_RETRY_DELAY_MS, undefined, { signal }).catch(() => {});
    }
  }
}
