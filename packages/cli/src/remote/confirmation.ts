import { createInterface } from 'node:readline/promises';
import { ApiError } from './api.ts';

/** Asks on the terminal. Without one, throws an error that names `flag`, the option that confirms in advance. */
export async function askForConfirmation(question: string, flag: string): Promise<boolean> {
  if (!process.stdin.isTTY) throw new Error(`${question} Add ${flag} to go ahead.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return /^y/i.test(await terminal.question(`${question} [y/N] `).finally(() => terminal.close()));
}

/** Calls `send`. If the controller requires a confirmation, shows its reason, asks, and calls `send` again with `force`. */
export async function sendWithConfirmation<T>(
  force: boolean | undefined,
  send: (force: boolean | undefined) => Promise<T>,
): Promise<T> {
  try {
    return await send(force);
  } catch (error) {
    if (!(error instanceof ApiError && error.problem.needsConfirmation)) throw error;
    if (await askForConfirmation(`${error.message}. Continue?`, '--force')) return send(true);
    throw new Error('not confirmed; the job is unchanged', { cause: error });
  }
}
