import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';

export function addInit(program: Command): void {
  program
    .command('init')
    .summary('propose a profile from a sample file')
    .description("Print a first profile with a sample's format, its column types and a mapping of all its fields.")
    .argument('<sample>', 'an input such as the profile will get')
    .option('--name <name>', "the profile's name (default: from the sample's)")
    .option('-o, --output <file>', 'write the profile to this new file')
    .addHelpText('after', formatExamples('init orders.csv', 'init export.xlsx --name stock --output stock.yaml'))
    .action(async (sample: string, options: { name?: string; output?: string }) => {
      const { initProfile } = await import('../local/init.ts');
      await initProfile(sample, options);
    });
}
