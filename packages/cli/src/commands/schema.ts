import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';

export function addSchema(program: Command): void {
  program
    .command('schema')
    .summary('print the JSON Schema of profiles')
    .description('Print the JSON Schema of profiles, which gives an editor completion and help.')
    .addHelpText('after', formatExamples('schema > profile.schema.json'))
    .action(async () => (await import('../local/schema.ts')).printSchema());
}
