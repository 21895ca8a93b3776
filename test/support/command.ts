import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { PROGRAM } from './node-process.ts';

export const repository = fileURLToPath(new URL('../..', import.meta.url));

/** Creates a temporary directory containing `files`, which is removed when the test ends. */
export async function createDirectoryWithFiles(files) {
  const directory = await mkdtemp(join(tmpdir(), 'yardmaster-cli-'));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), content);
  }
  return directory;
}

/** Runs the CLI until it exits. `prefix` is a wrapper command. */
export async function runYardmaster(cwd, command, { input = '', env, prefix = [] } = {}) {
  const commandArguments = Array.isArray(command) ? command : command.split(' ');
  const [program, ...args] = [...prefix, process.execPath, PROGRAM, ...commandArguments];
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code, stdout, stderr };
}
