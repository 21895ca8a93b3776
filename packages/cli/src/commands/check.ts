import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addVariableOptions, type VariableOptions } from '../variables/options.ts';

export function addCheck(program: Command): void {
  addVariableOptions(program.command('check'))
    .summary('validate profiles')
    .description(
      'Validate profiles with their code tables, modules and connections, and name the file, line and column of each problem.',
    )
    .argument('<paths...>', 'files, or directories to search')
    .addHelpText('after', formatExamples('check conf', 'check orders.yaml invoices.yaml'))
    .action(async (paths: string[], variableOptions: VariableOptions) => {
      const { checkDefinitions } = await import('../local/check.ts');
      if (!(await checkDefinitions(paths, variableOptions))) process.exitCode = 1;
    });
}
