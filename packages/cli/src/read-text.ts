import { readFile, stat } from 'node:fs/promises';
import { explainFileError } from './file-error.ts';

const MAX_BYTES = 64 * 1024 * 1024;

/** Reads `file` as UTF-8. `kind` names the file type in error messages. */
export async function readText(file: string, kind: string): Promise<string> {
  const { size } = await stat(file).catch(explainFileError(file));
  if (size > MAX_BYTES) throw new Error(`${file} is over 64 MB, which is too large for a ${kind}`);
  const bytes = await readFile(file).catch(explainFileError(file));
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file} is not UTF-8; save it again in that encoding`);
  }
}
