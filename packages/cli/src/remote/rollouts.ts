import { setTimeout as sleep } from 'node:timers/promises';
import type { CommandRequest, CommandRun, RestartProgress } from '@yardmaster/api';
import { getErrorMessage, getMonotonicMs } from '@yardmaster/protocol';
import { ApiError } from './api.ts';
import type { CommandContext } from './api-command.ts';

const POLL_INTERVAL_MS = 200;
const RESPONSE_TIMEOUT_MS = 15_000;
/** A cluster with one controller is unreachable while that restarts. */
const UNREACHABLE_TIMEOUT_MS = 120_000;

export type RolloutOptions = CommandRequest & { wait: boolean };

/** Calls `fetchProgress` until the rollout ends, also across a failover, and prints each node's state changes. */
async function pollRollout<Progress extends RestartProgress | CommandRun>(
  { print }: CommandContext,
  fetchProgress: (signal: AbortSignal) => Promise<Progress>,
  first: Progress,
): Promise<Progress> {
  const printedStates = new Map<string, string>();
  let progress = first;
  for (let lastResponseAt = getMonotonicMs(); ; await sleep(POLL_INTERVAL_MS)) {
    try {
      progress = await fetchProgress(AbortSignal.timeout(RESPONSE_TIMEOUT_MS));
      lastResponseAt = getMonotonicMs();
    } catch (error) {
      if (error instanceof ApiError && error.status < 500) throw error;
      if (getMonotonicMs() - lastResponseAt > UNREACHABLE_TIMEOUT_MS)
        throw new Error(
          `no controller has answered for ${UNREACHABLE_TIMEOUT_MS / 1000} s: ${getErrorMessage(error)}`,
          { cause: error },
        );
    }
    for (const [index, { name, state }] of progress.nodes.entries()) {
      if (state === 'waiting' || printedStates.get(name) === state || ('command' in progress && !progress.oneByOne))
        continue;
      printedStates.set(name, state);
      print.printNotice(`[${index + 1}/${progress.nodes.length}] ${name}: ${state}`);
    }
    if (progress.state !== 'running') return progress;
  }
}

export async function restartNodes(
  context: CommandContext,
  { wait, nodes, role, labels, timeout }: RolloutOptions,
): Promise<void> {
  const { api, print } = context;
  const started = await api.call('POST /cluster/restart', { json: { nodes, role, labels, timeout } });
  if (!wait)
    return print.printResult(started, 'The restart has begun; "yardmaster cluster status" shows its progress.');
  const ended = await pollRollout(context, (signal) => api.call('GET /cluster/restart', { signal }), started);
  const count = ended.nodes.length;
  print.printResult(
    ended,
    ended.error ? `The restart has stopped: ${ended.error}` : `Restarted ${count} node${count === 1 ? '' : 's'}.`,
  );
  if (ended.state !== 'done') process.exitCode = 1;
}

function printRun({ print }: CommandContext, commandRun: CommandRun): void {
  // A table would truncate a long result.
  print.printOutput(commandRun, () => {
    for (const { name, state, result, error } of commandRun.nodes)
      print.printText(
        `${name}: ${state}${state === 'done' ? ` ${JSON.stringify(result)}` : error ? `: ${error}` : ''}`,
      );
  });
  if (commandRun.state === 'failed') process.exitCode = 1;
}

export async function runCommand(context: CommandContext, name: string, options: RolloutOptions): Promise<void> {
  const { wait, nodes, role, labels, timeout, args, oneByOne } = options;
  const request: CommandRequest = { nodes, role, labels, timeout, args, oneByOne };
  const started = await context.api.call('POST /cluster/commands/:name', { params: { name }, json: request });
  const fetchRun = (signal: AbortSignal) =>
    context.api.call('GET /cluster/runs/:id', { params: { id: started.id }, signal });
  if (wait) printRun(context, await pollRollout(context, fetchRun, started));
  else context.print.printResult(started, `It has begun; "yardmaster cluster runs ${started.id}" shows its results.`);
}

export async function showRun(context: CommandContext, id: string): Promise<void> {
  printRun(context, await context.api.call('GET /cluster/runs/:id', { params: { id } }));
}
