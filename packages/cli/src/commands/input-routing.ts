import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, type CommandContext, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

interface ListOptions extends PagingOptions {
  source?: string;
}

async function listUnresolved({ api, print }: CommandContext, { limit, cursor, source }: ListOptions): Promise<void> {
  const query = { cursor, source };
  print.printList(await api.list('GET /unresolved', { query, maxCount: limit }), 'Nothing is unresolved.', {
    id: (input) => input.id,
    arrived: (input) => formatTime(input.arrivedAt),
    source: (input) => input.source,
    name: (input) => input.name,
    reason: (input) => input.reason,
  });
}

export function addUnresolved(program: Command): void {
  const unresolved = program
    .command('unresolved')
    .description('list, assign and dismiss input that no profile has claimed')
    .addHelpText('afterAll', formatExamples('unresolved', 'unresolved assign 4711 orders', 'unresolved dismiss 4712'));
  addPagingOptions(addApiCommand(unresolved, 'list', 'list it, newest first', listUnresolved)).option(
    '--source <source>',
    'only of this directory or path, such as @in/edi',
  );
  addApiCommand(
    unresolved,
    'assign <id> <profile>',
    'make it a job of a profile',
    async ({ api, print }, id: string, profile: string) => {
      const job = await api.call('POST /unresolved/:id/assign', { params: { id }, json: { profile } });
      print.printResult(job, `${id} is now job ${job.id} of ${profile}.`);
    },
  );
  addApiCommand(unresolved, 'dismiss <id>', 'remove it from the list', async ({ api, print }, id: string) =>
    print.printResult(await api.call('POST /unresolved/:id/dismiss', { params: { id } }), `${id} is dismissed.`),
  );
}
