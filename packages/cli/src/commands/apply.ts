import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand } from '../remote/api-command.ts';
import { addVariableOptions, type VariableOptions } from '../variables/options.ts';

export function addApply(program: Command): void {
  const apply = addApiCommand(
    program,
    'apply <paths...>',
    'Save profiles to the cluster, with the code tables, modules and connections beside them: all of them, or none.',
    async (context, paths: string[], options: { dryRun?: boolean } & VariableOptions) =>
      (await import('../remote/apply.ts')).applyPaths(context, paths, options),
  );
  addVariableOptions(apply)
    .summary('save profiles from files to the cluster')
    .option('--dry-run', 'check them and show the differences, but save nothing')
    .addHelpText(
      'after',
      formatExamples('apply conf --dry-run', 'apply conf --env production', 'apply orders.yaml invoices.yaml'),
    );

  addApiCommand(
    program,
    'export <directory>',
    'Write all profiles, code tables, modules and connections into a directory, as they were saved. Secrets are not exported.',
    async (context, directory: string) => (await import('../remote/apply.ts')).exportDefinitions(context, directory),
  )
    .summary('write profiles from the cluster to files')
    .addHelpText('after', formatExamples('export conf'));
}
