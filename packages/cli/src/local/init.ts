import { proposeProfile } from '@yardmaster/engine';
import { createReadStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { explainFileError } from '../file-error.ts';

const MAX_SAMPLE_BYTES = 64 * 1024 * 1024;

export async function initProfile(file: string, { name, output }: { name?: string; output?: string }): Promise<void> {
  const sample = await buffer(createReadStream(file, { end: MAX_SAMPLE_BYTES })).catch(explainFileError(file));
  const { source } = await proposeProfile(sample, basename(file), name);
  if (output === undefined) return void process.stdout.write(source);
  await writeFile(output, source, { flag: 'wx' }).catch(explainFileError(output));
  console.log(`Wrote ${output}. Try it: yardmaster run ${output} ${file}`);
}
