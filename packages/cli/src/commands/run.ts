import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addVariableOptions, type VariableOptions } from '../variables/options.ts';

export function addRun(program: Command): void {
  addVariableOptions(program.command('run'))
    .summary('convert one input with no cluster')
    .description('Convert one input with no cluster and print the output. No response is delivered.')
    .argument('<profile>', "the profile's file")
    .argument('[input]', 'the input file (default: standard input)')
    .option('--name <name>', "what the profile sees as input.name (default: the file's name)")
    .addHelpText('after', formatExamples('run orders.yaml orders.csv', 'run orders.yaml < orders.csv > orders.jsonl'))
    .action(async (profile: string, input: string | undefined, options: { name?: string } & VariableOptions) => {
      // Start the thread first, so that its startup overlaps the next import.
      const { ProfileThread } = await import('../local/profile-thread.ts');
      const thread = new ProfileThread();
      const { runProfile } = await import('../local/run.ts');
      await runProfile(thread, profile, input, options).finally(() => thread.close());
    });
}
