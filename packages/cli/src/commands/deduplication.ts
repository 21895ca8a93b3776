import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, type CommandContext, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

type ListOptions = PagingOptions & { profile?: string };

async function listDuplicates({ api, print }: CommandContext, { limit, cursor, profile }: ListOptions): Promise<void> {
  const query = { cursor, profile };
  print.printList(await api.list('GET /duplicates', { query, maxCount: limit }), 'Nothing has been dropped.', {
    id: (job) => job.id,
    arrived: (job) => formatTime(job.arrivedAt),
    profile: (job) => job.profile,
    repeats: (job) => job.of,
  });
}

export function addDuplicates(program: Command): void {
  addPagingOptions(
    addApiCommand(program, 'duplicates', 'list the jobs that were dropped as duplicates', listDuplicates),
  )
    .option('--profile <name>', 'only of this profile')
    .addHelpText('after', formatExamples('duplicates --profile orders'));
}
