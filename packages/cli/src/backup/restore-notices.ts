// Warnings, printed before any node starts, about work that a restored cluster may repeat.
import { createInterface } from 'node:readline/promises';
import { getReleaseCommand } from '@yardmaster/protocol';
import type { RestoreResult } from '@yardmaster/store';

function describeRisk(unfinishedJobs: number): string {
  return `Unfinished jobs in the backup: ${unfinishedJobs}. The old cluster may have delivered them since.`;
}

/** Asks whether to hold deliveries. Resolves with `undefined` without a TTY, or if `unfinishedJobs` is 0. */
export async function askToHold(unfinishedJobs: number): Promise<boolean | undefined> {
  if (unfinishedJobs === 0 || !process.stdin.isTTY || !process.stderr.isTTY) return undefined;
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(
    `${describeRisk(unfinishedJobs)}\nHold their deliveries until you release them? [Y/n] `,
  );
  return !/^no?$/i.test(answer.trim());
}

export function* getRestoreNotices(
  { blockKey, controlNumberJump, rewoundAgents }: RestoreResult,
  unfinishedJobs: number,
): Iterable<string> {
  if (blockKey) {
    yield (
      `${describeRisk(unfinishedJobs)} Their deliveries are held: cancel the jobs that were delivered, ` +
      `and release the others with "${getReleaseCommand(blockKey)}".`
    );
  } else if (unfinishedJobs > 0) {
    yield (
      `${describeRisk(unfinishedJobs)} Starting the nodes delivers them again. ` +
      'To review them first, restore again with --replace --hold.'
    );
  }
  if (rewoundAgents.length > 0)
    yield `The agents of these profiles go back to their position in the backup, and may read input again: ${rewoundAgents.join(', ')}.`;
  if (controlNumberJump > 0)
    yield `EDI control numbers, where used, skip ${controlNumberJump}, so that none is used again.`;
}
