import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand } from '../remote/api-command.ts';
import { formatTime } from '../remote/text.ts';

export function addSwitches(program: Command): void {
  const switches = program
    .command('switches')
    .description('switch single agents and responses, and see which targets are down')
    .addHelpText('afterAll', formatExamples('switches', 'switches off orders erp', 'switches on orders agent'));
  addApiCommand(
    switches,
    'list',
    'list the agents and responses',
    async ({ api, print }, { profile }: { profile?: string }) => {
      const query = { profile, cursor: undefined };
      print.printList(await api.list('GET /switches', { query }), 'There is no agent or response.', {
        profile: (item) => item.profile,
        part: (item) => item.part,
        type: (item) => item.type,
        state: (item) => (item.off ? 'off' : item.outages.length > 0 ? 'down' : 'on'),
        since: (item) => formatTime(item.off?.at ?? item.outages[0]?.since ?? null),
        waiting: (item) => item.waiting,
        why: (item) => (item.off ? `switched by ${item.off.author}` : item.outages[0]?.message),
      });
    },
  ).option('--profile <name>', 'only those of this profile');
  for (const [state, verb] of [['on', 'enable'] as const, ['off', 'disable'] as const]) {
    addApiCommand(
      switches,
      `${state} <profile> <part>`,
      `switch ${state} "agent", or the response of this id, on all nodes`,
      async ({ api, print }, profile: string, part: string) => {
        const params = { name: profile, id: part };
        print.printResult(
          await api.call(
            part === 'agent' ? `POST /profiles/:name/agent/${verb}` : `POST /profiles/:name/responses/:id/${verb}`,
            { params },
          ),
          `${profile}: ${part} is ${state}.`,
        );
      },
    );
  }
}
