import { copyFile, mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JobSummary } from '@yardmaster/api';
import { readLocalAccess, type NodeStarted } from '@yardmaster/node/supervisor';
import { findDefinitions } from '../definitions.ts';
import { createApiClient, type ClusterApi } from '../remote/api.ts';
import { shortenPath } from './launch.ts';

const SAMPLE = 'orders.csv';
const SAMPLE_TIMEOUT_MS = 30_000;

async function waitForSampleChain(api: ClusterApi): Promise<JobSummary[]> {
  for (const deadline = Date.now() + SAMPLE_TIMEOUT_MS; Date.now() < deadline; await sleep(100)) {
    const { items } = await api.call('GET /jobs');
    if (items.length > 0 && items.every(({ endedAt }) => endedAt !== null)) return items;
  }
  return [];
}

/** Loads the examples into a cluster that has no profiles or jobs yet, and runs one file through them. */
async function loadExamples(directory: string, { data, files }: NodeStarted, hasWorkers: boolean): Promise<string[]> {
  const { url, token } = (await readLocalAccess(data))!;
  const api = createApiClient({ urls: [new URL(url)], token });
  for (const key of ['GET /profiles', 'GET /jobs'] as const)
    if ((await api.list(key, { maxCount: 1 })).items.length > 0) return [];

  const definitions = (await findDefinitions([directory])).map(({ kind, name, source }) => ({ kind, name, source }));
  await api.call('POST /apply', { json: { definitions } });
  await mkdir(join(files, 'in/orders'), { recursive: true });
  await copyFile(join(directory, 'samples', SAMPLE), join(files, 'in/orders', SAMPLE));
  if (!hasWorkers) return [`The profiles in ${directory} are loaded.`];

  const jobs = await waitForSampleChain(api);
  const failure = jobs.find(({ error }) => error)?.error?.message ?? (jobs.length === 0 && 'it has not finished yet');
  if (failure) return [`The profiles in ${directory} are loaded, but ${SAMPLE} has not come through: ${failure}`];
  const outputEntries = await readdir(join(files, 'out'), { recursive: true, withFileTypes: true });
  return [
    `The profiles in ${directory} are loaded, and ${SAMPLE} went through them in ${jobs.length} jobs:`,
    '',
    ...outputEntries
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => `  ${shortenPath(join(parentPath, name))}`),
  ];
}

/** Loads and runs the examples in `directory`. Returns the text that `start --examples` prints. */
export async function runExamples(directory: string, controller: NodeStarted, hasWorkers: boolean): Promise<string> {
  const loaded = await loadExamples(directory, controller, hasWorkers).catch((error: Error) => [
    `The examples could not be loaded: ${error.message}`,
  ]);
  const samples = join(directory, 'samples');
  const next = [
    'Try next, in another terminal:',
    '',
    `  cp ${join(samples, 'order.xml')} ${shortenPath(join(controller.files, 'in/orders'))}`,
    '  npx yardmaster jobs',
    `  npx yardmaster init ${join(samples, SAMPLE)}`,
  ];
  return ['', ...loaded, ...(loaded.length > 0 ? [''] : []), ...next, ''].join('\n');
}
