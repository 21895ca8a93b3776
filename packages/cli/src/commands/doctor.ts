import { Argument, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addSettingOptions } from '../nodes/launch.ts';
import { parseWorkerCount } from './start.ts';

type Options = { json?: boolean; workers: number } & Record<string, unknown>;

export function addDoctor(program: Command): void {
  const command = program
    .command('doctor')
    .summary('diagnose the configuration of this machine')
    .description(
      'Check ports, database, secret, clocks, disk, versions and the running nodes, and say how to fix each problem. ' +
        'It changes nothing. Give it the settings of the nodes. The exit code is 1 for a problem, and 0 if there are only warnings.',
    )
    .addArgument(
      new Argument('[command]', 'what runs on this machine')
        .choices(['start', 'controller', 'worker'])
        .default('start'),
    )
    .option('--json', 'Print JSON, for programs.')
    .option('--workers <count>', 'How many workers "start" runs.', parseWorkerCount, 2);
  addSettingOptions(command)
    .addHelpText(
      'after',
      formatExamples('doctor', 'doctor controller --config yard.yaml', 'doctor worker --join 10.0.0.5 --json'),
    )
    .action(async (commandName: string, { json, workers, ...flags }: Options) => {
      const { runDoctor } = await import('../doctor.ts');
      const plan = {
        controller: commandName !== 'worker',
        workers: commandName === 'start' ? workers : Number(commandName === 'worker'),
      };
      if (!(await runDoctor(plan, flags, json))) process.exitCode = 1;
    });
}
