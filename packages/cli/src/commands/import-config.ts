import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';

export function addImportConfig(program: Command): void {
  program
    .command('import-config')
    .summary("turn an INUBIT cluster manager's configuration into settings")
    .description(
      'Print the settings file that matches an INUBIT clusterManagerConfig.xml. ' +
        'Whatever could not be converted, or should be checked, is reported on standard error and in comments.',
    )
    .argument('<file>', 'the clusterManagerConfig.xml of one node')
    .option('-o, --output <file>', 'write the settings to this new file')
    .addHelpText(
      'after',
      formatExamples(
        'import-config clusterManagerConfig.xml',
        'import-config clusterManagerConfig.xml -o conf/node-a.yaml',
      ),
    )
    .action(async (file: string, { output }: { output?: string }) =>
      (await import('../inubit/import-config.ts')).importConfig(file, output),
    );
}
