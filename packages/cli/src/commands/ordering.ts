import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

export function addKeys(program: Command): void {
  const keys = program
    .command('keys')
    .description('list the orderBy keys that jobs hold, and release those that a failure blocks')
    .addHelpText('afterAll', formatExamples('keys --stuck', 'keys retry 1042', 'keys skip 1042'));

  type ListOptions = PagingOptions & { profile?: string; key?: string; stuck?: true };
  const list = addApiCommand(
    keys,
    'list',
    'list keys, the oldest first',
    async ({ api, print }, options: ListOptions) => {
      const query = {
        profile: options.profile,
        key: options.key,
        status: options.stuck && ('stuck' as const),
        cursor: options.cursor,
      };
      print.printList(await api.list('GET /keys', { query, maxCount: options.limit }), 'No key matches.', {
        profile: (key) => key.profile,
        key: (key) => key.key,
        status: (key) => key.status,
        job: (key) => key.job,
        accepted: (key) => formatTime(key.acceptedAt),
        waiting: (key) => `${key.waiting}${key.waitingIsExact ? '' : '+'}`,
      });
    },
  );
  addPagingOptions(list)
    .option('--profile <name>', 'of this profile')
    .option('--key <key>', 'only this key of that profile')
    .option('--stuck', 'that a failed job blocks');

  addApiCommand(
    keys,
    'retry <job>',
    'retry what failed in the chain that blocks a key',
    async ({ api, print }, job: string, options: { force?: boolean }) => {
      const { sendWithConfirmation } = await import('../remote/confirmation.ts');
      const send = (force?: boolean) => api.call('POST /keys/:id/retry', { params: { id: job }, query: { force } });
      print.printResult(
        await sendWithConfirmation(options.force, send),
        `What failed in the chain of job ${job} is queued again.`,
      );
    },
  ).option('--force', 'proceed for a failure that is resolved, though it may deliver twice');
  addApiCommand(
    keys,
    'skip <job>',
    'let the next job have the key; what failed stays failed',
    async ({ api, print }, job: string) =>
      print.printResult(await api.call('POST /keys/:id/skip', { params: { id: job } }), `Skipped job ${job}.`),
  );
}
