import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addVariableOptions, type VariableOptions } from '../variables/options.ts';

export function addTest(program: Command): void {
  addVariableOptions(program.command('test'))
    .summary("run profiles' tests")
    .description('Run the "tests" of profiles with no cluster, and show how an output differs from the expected one.')
    .argument('<paths...>', 'files, or directories to search')
    .addHelpText('after', formatExamples('test conf', 'test orders.yaml'))
    .action(async (paths: string[], variableOptions: VariableOptions) => {
      const { testProfiles } = await import('../local/test.ts');
      if (!(await testProfiles(paths, variableOptions))) process.exitCode = 1;
    });
}
