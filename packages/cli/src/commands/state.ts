import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, parsePositiveInteger, type PagingOptions } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

interface SetOptions {
  ttl?: string;
  expected?: string;
  ifRevision?: number;
}

export function addState(program: Command): void {
  const state = program
    .command('state')
    .description('read and change the state that scripts share')
    .addHelpText(
      'afterAll',
      formatExamples(
        'state --prefix rate:',
        'state get rate:USD',
        'state set rate:USD 1.085 --ttl 1d',
        'state increment invoice --by 100',
        'state delete rate:USD',
      ),
    );
  const list = addApiCommand(
    state,
    'list',
    'list the keys and their values',
    async ({ api, print }, { prefix, limit, cursor }: PagingOptions & { prefix?: string }) => {
      const query = { prefix, cursor };
      print.printList(await api.list('GET /state', { query, maxCount: limit }), 'There are no such keys.', {
        key: (item) => item.key,
        value: (item) => item.json,
        changed: (item) => formatTime(item.changedAt),
        expires: (item) => formatTime(item.expiresAt),
      });
    },
  ).option('--prefix <text>', 'only the keys that begin with this');
  addPagingOptions(list, 100);
  addApiCommand(state, 'get <key>', "print a key's value as JSON", async ({ api, print }, key: string) => {
    const entry = await api.call('GET /state/:key', { params: { key } });
    print.printResult(entry, entry.json);
  });
  addApiCommand(
    state,
    'set <key> <json>',
    'set a key; text needs its JSON quotes',
    async ({ api, print }, key: string, body: string, { ttl, expected, ifRevision }: SetOptions) => {
      const request = { body, query: { ttl, expected }, headers: { 'if-match': ifRevision?.toString() } };
      print.printResult(await api.call('PUT /state/:key', { params: { key }, ...request }), `Set ${key}.`);
    },
  )
    .option('--ttl <duration>', 'remove it after this long')
    .option('--expected <json>', 'fail unless this is its value; null expects none')
    .option(
      '--if-revision <number>',
      'fail unless this is its revision, which "get --json" shows',
      parsePositiveInteger,
    );
  addApiCommand(
    state,
    'increment <key>',
    'add to a counter, and print its new value',
    async ({ api, print }, key: string, { by, ttl }: { by?: string; ttl?: string }) => {
      const counter = await api.call('POST /state/:key/increment', { params: { key }, query: { by, ttl } });
      print.printResult(counter, counter.json);
    },
  )
    .option('--by <number>', 'what to add, if not 1')
    .option('--ttl <duration>', 'remove a new counter after this long');
  addApiCommand(state, 'delete <key>', 'remove a key', async ({ api, print }, key: string) =>
    print.printResult(await api.call('DELETE /state/:key', { params: { key } }), `Deleted ${key}.`),
  );
}
