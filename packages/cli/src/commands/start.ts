import { InvalidArgumentError, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addSettingOptions } from '../nodes/launch.ts';

export function parseWorkerCount(text: string): number {
  if (!/^\d{1,3}$/.test(text)) throw new InvalidArgumentError('Write a whole number from 0 to 999.');
  return Number(text);
}

export function addStart(program: Command): void {
  const command = program
    .command('start')
    .summary('run a controller and workers on this machine')
    .description(
      "Run a controller and its workers, each started again if it dies. The workers get the ports after the controller's.",
    )
    .option('--workers <count>', 'How many workers.', parseWorkerCount, 2)
    .option(
      '--examples <directory>',
      "Load this directory's profiles into a new database, and run its samples/orders.csv through them.",
    );
  addSettingOptions(command)
    .addHelpText('after', formatExamples('start', 'start --workers 4 --data /var/lib/yardmaster'))
    .action(async (options: { workers: number; examples?: string }) => {
      const { startLocalCluster } = await import('../nodes/start.ts');
      process.exitCode = await startLocalCluster(options);
    });
}
