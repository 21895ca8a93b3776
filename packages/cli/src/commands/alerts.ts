import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

export function addIncidents(program: Command): void {
  type Options = PagingOptions & { open?: true };
  const list = addApiCommand(
    program,
    'incidents',
    'list the incidents that alert rules have opened',
    async ({ api, print }, options: Options) => {
      const query = { open: options.open && ('true' as const), cursor: options.cursor };
      print.printList(await api.list('GET /incidents', { query, maxCount: options.limit }), 'There are no incidents.', {
        id: ({ id }) => id,
        kind: ({ kind }) => kind,
        began: ({ openedAt }) => formatTime(openedAt),
        ended: ({ closedAt }) => formatTime(closedAt),
        alert: ({ watcher, alertJob }) => (alertJob ? `${watcher}, job ${alertJob}` : watcher),
        message: ({ message }) => message,
      });
    },
  )
    .option('--open', 'only those that have not ended')
    .addHelpText('after', formatExamples('incidents --open'));
  addPagingOptions(list);
}
