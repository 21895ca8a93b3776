import type { LocalResult } from '@yardmaster/engine';
import { CHUNK_BYTES, type Payload, type Payloads, getPayloadSize } from '@yardmaster/protocol';
import { createReadStream, mkdtempSync, rmSync } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { explainFileError } from '../file-error.ts';
import { createByteProgressBar } from '../progress.ts';
import type { VariableOptions } from '../variables/options.ts';
import { readChunksSync, createFilePayloads } from './file-payloads.ts';
import type { ProfileThread } from './profile-thread.ts';

/** Buffers the output, on disk if it is large, until the whole input has been converted. */
export async function runProfile(
  thread: ProfileThread,
  profile: string,
  file: string | undefined,
  options: { name?: string } & VariableOptions,
): Promise<void> {
  const directory = createTempDirectory();
  const payloads = createFilePayloads(directory);
  const input = await openInput(file, payloads);
  const name = options.name ?? (file === undefined || file === '-' ? undefined : basename(file));
  const progress = await createByteProgressBar(getPayloadSize(input));

  let result!: LocalResult;
  await thread
    .serve({ type: 'run', profile, input, name, directory, variableOptions: options }, (event) => {
      if (event.type === 'progress') progress?.update(event.bytes);
      if (event.type === 'converted') result = event.result;
    })
    .finally(() => progress?.stop());

  await printDiagnostics(result, payloads);
  if (!result.output) throw new Error(result.error?.message);
  // A failed write is reported by the stream's own error.
  for (const chunk of readChunksSync(result.output, Buffer.allocUnsafe(CHUNK_BYTES))) {
    await new Promise((written) => process.stdout.write(chunk, written));
  }
}

function createTempDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'yardmaster-run-'));
  const remove = () => rmSync(directory, { recursive: true, force: true });
  process.once('exit', remove);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.once(signal, () => {
      remove();
      process.kill(process.pid, signal);
    });
  }
  return directory;
}

async function openInput(file: string | undefined, payloads: Payloads): Promise<Payload> {
  if (file === undefined && process.stdin.isTTY) throw new Error('name an input file, or pipe one in');
  if (file === undefined || file === '-') return payloads.write(process.stdin);
  try {
    const stats = await stat(file);
    await access(file, constants.R_OK);
    // A pipe can be read only once.
    return stats.isFile() ? { blob: file, size: stats.size } : await payloads.write(createReadStream(file));
  } catch (error) {
    return explainFileError(file)(error);
  }
}

async function printDiagnostics(
  { logs, acknowledgements, rejected, error }: LocalResult,
  payloads: Payloads,
): Promise<void> {
  for (const line of logs) console.error(line);
  for (const { input, info } of acknowledgements) {
    console.error(`acknowledgement ${info?.name}:`);
    for await (const chunk of payloads.read(input)) process.stderr.write(chunk);
    console.error();
  }
  if (error || rejected.count === 0) return;
  for (const { input, place, reason } of rejected.first) console.error(`rejected: ${input} ${place}: ${reason}`);
  console.error(`${rejected.count} ${rejected.count === 1 ? 'record was' : 'records were'} rejected.`);
}
