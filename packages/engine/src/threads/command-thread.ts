import { Worker } from 'node:worker_threads';
import { redactText } from '@yardmaster/formats';
import { getErrorMessage, type Json, type NodeRole } from '@yardmaster/protocol';
import type { Library } from '../conversion/conversion.ts';
import { redactJson } from '../redact-json.ts';
import { getThreadEnvironment } from './job-thread.ts';

const MAX_MEMORY_MB = 256;
const MAX_RESULT_BYTES = 64 * 1024;
const MAX_ERROR_LENGTH = 2000;

export interface CommandCall {
  module: string;
  library: Pick<Library, 'tables' | 'modules' | 'secrets'>;
  args: Json;
  node: { name: string; role: NodeRole; labels: string[]; files: string };
}

export type CommandOutcome = { json: string } | { error: string };

/** Calls a module's `command` in a new thread, which is terminated afterwards. */
export async function runCommand(call: CommandCall, timeoutMs: number): Promise<{ result: Json } | { error: string }> {
  const worker = new Worker(new URL('./command-main.ts', import.meta.url), {
    workerData: call,
    env: getThreadEnvironment(),
    resourceLimits: { maxOldGenerationSizeMb: MAX_MEMORY_MB },
  });
  let timeoutTimer: NodeJS.Timeout | undefined;
  const outcome = await new Promise<CommandOutcome>((resolve) => {
    timeoutTimer = setTimeout(resolve, timeoutMs, { error: `it was stopped after its timeout of ${timeoutMs} ms` });
    worker.on('message', resolve);
    worker.on('error', (error) => resolve({ error: getErrorMessage(error) }));
    worker.on('exit', (code) => resolve({ error: `it ended its thread with exit code ${code}` }));
  });
  clearTimeout(timeoutTimer);
  void worker.terminate();
  if ('error' in outcome) return { error: redactText(outcome.error).slice(0, MAX_ERROR_LENGTH) };
  if (Buffer.byteLength(outcome.json) > MAX_RESULT_BYTES)
    return { error: `it ran, but its result is larger than ${MAX_RESULT_BYTES / 1024} KiB` };
  return { result: redactJson(JSON.parse(outcome.json) as Json) };
}
