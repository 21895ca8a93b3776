import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand } from '../remote/api-command.ts';

export function addIntake(program: Command): void {
  addApiCommand(
    program,
    'intake',
    'show whether input is accepted, and the usage of each limit',
    async ({ api, print }) => {
      const intake = await api.call('GET /intake');
      const { refusal, backlog, disk, database } = intake;
      print.printOutput(intake, () =>
        print.printFields({
          input: refusal?.message ?? 'is taken',
          backlog: `${backlog.jobs} of ${backlog.most} jobs`,
          disk: `${disk.freeMb} MB free, ${disk.leastMb} MB kept in reserve`,
          database: database && `${database.sizeMb} of ${database.mostMb} MB`,
        }),
      );
    },
  ).addHelpText('after', formatExamples('intake'));
}
