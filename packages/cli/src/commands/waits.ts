import type { WaitView } from '@yardmaster/api';
import { WAIT_KINDS, type WaitStatus } from '@yardmaster/protocol';
import { Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';
import { readJsonArgument, addWaitFilterOptions } from './tasks.ts';

export function addWaits(program: Command): void {
  const waits = program
    .command('waits')
    .description('list and cancel what chains wait for')
    .addHelpText('afterAll', formatExamples('waits --profile purchase', 'waits --key po-4711', 'waits cancel 1042.1'));

  type ListOptions = PagingOptions & {
    status: WaitStatus;
    kind?: WaitView['kind'];
    profile?: string;
    root?: string;
    key?: string;
  };
  const list = addApiCommand(waits, 'list', 'list waits', async ({ api, print }, options: ListOptions) => {
    const { status, kind, profile, root, key, cursor, limit } = options;
    const query = { status, kind, profile, root, key, cursor };
    print.printList(await api.list('GET /waits', { query, maxCount: limit }), 'No wait matches.', {
      id: (wait) => wait.id,
      profile: (wait) => wait.profile,
      status: (wait) => wait.status,
      for: (wait) => wait.reason,
      next: (wait) => wait.next,
      since: (wait) => formatTime(wait.createdAt),
      due: (wait) => formatTime(wait.dueAt),
    });
  });
  addWaitFilterOptions(list)
    .addOption(new Option('--kind <kind>', 'of this kind').choices(WAIT_KINDS))
    .option('--key <key>', 'for the message with this key');

  addApiCommand(
    waits,
    'cancel <id>',
    'cancel a wait; its chain does not continue',
    async ({ api, print }, id: string) =>
      print.printResult(await api.call('POST /waits/:id/cancel', { params: { id } }), `Cancelled the wait ${id}.`),
  );
}

export function addMessages(program: Command): void {
  const messages = program
    .command('messages')
    .description('send messages to waiting chains, and list those that came early')
    .addHelpText('afterAll', formatExamples('messages', `messages send order-4711 '{"accepted":true}'`));

  addPagingOptions(
    addApiCommand(
      messages,
      'list',
      'list the messages that no chain has waited for yet',
      async ({ api, print }, { cursor, limit }: PagingOptions) =>
        print.printList(
          await api.list('GET /messages', { query: { cursor }, maxCount: limit }),
          'No message is kept.',
          {
            key: (message) => message.key,
            sender: (message) => message.sender,
            created: (message) => formatTime(message.createdAt),
            expires: (message) => formatTime(message.expiresAt),
          },
        ),
    ),
  );
  addApiCommand(
    messages,
    'send <key> [message]',
    'send JSON, @FILE, or - for standard input',
    async ({ api, print }, key: string, message: string | undefined, { keep }: { keep?: string }) => {
      await api.call('POST /messages/:key', {
        params: { key },
        query: { keep },
        body: await readJsonArgument(message),
      });
      print.printResult({ key }, 'The message is stored.');
    },
  ).option('--keep <duration>', 'how long it is kept if no chain waits for it yet (7d)');
}
