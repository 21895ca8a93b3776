import { parentPort, workerData } from 'node:worker_threads';
import { createModulesProxy, formatScriptError } from '@yardmaster/profile';
import type { CommandOutcome, CommandCall } from './command-thread.ts';

const { module, library, args, node } = workerData as CommandCall;
// A promise that never settles would otherwise end the thread silently.
parentPort!.ref();

async function executeCommand(): Promise<CommandOutcome> {
  try {
    const { command } = (createModulesProxy(library) as Record<string, { command: (call: object) => unknown }>)[
      module
    ]!;
    const result = await command({ args, node, secrets: Object.fromEntries(library.secrets) });
    return { json: JSON.stringify(result) ?? 'null' };
  } catch (error) {
    return { error: formatScriptError(error) };
  }
}

void executeCommand().then((outcome) => parentPort!.postMessage(outcome));
