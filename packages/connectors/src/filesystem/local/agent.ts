import { resolve } from 'node:path';
import type { Agent } from '../../connector.ts';
import { getLocalSourceName, pollOptions, type PollOptions } from '../options.ts';
import { pollDirectory } from '../poll.ts';
import type { PollContext } from '../file-ingester.ts';
import { createLocalFileSystem, makeDirectory } from './local-file-system.ts';

/** Runs the file agent with a partial `AgentContext`. Parse `options` with `fileAgent.options`. */
export async function listenForFiles(
  options: PollOptions,
  context: PollContext & { filesRoot: string },
): Promise<void> {
  await makeDirectory(resolve(context.filesRoot, options.directory));
  await pollDirectory(createLocalFileSystem(context.filesRoot), options, context);
}

export const fileAgent: Agent<typeof pollOptions> = {
  type: 'file',
  description: 'Takes each file from a directory once it is complete.',
  options: pollOptions,
  getSourceName: getLocalSourceName,
  run: listenForFiles,
};
