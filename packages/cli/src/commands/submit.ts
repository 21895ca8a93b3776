import { InvalidArgumentError, Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand } from '../remote/api-command.ts';
import type { SubmitOptions } from '../remote/submit.ts';

function collectQueryParameter(pair: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write NAME=VALUE.');
  if (name === 'name' || name === 'wait') throw new InvalidArgumentError(`That name is taken: use --${name}.`);
  return { ...previous, [name]: value! };
}

export function addSubmit(program: Command): void {
  const command = addApiCommand(
    program,
    'submit <profile> [files...]',
    'Send files to a profile, one job each. "-" is standard input.',
    async (context, profile: string, files: string[], options: SubmitOptions) => {
      const { submitFiles, watchDirectory } = await import('../remote/submit.ts');
      if (options.watch === undefined) await submitFiles(context, profile, files, options);
      else await watchDirectory(context, profile, options.watch, options);
    },
  );
  command
    .summary('send input to a profile')
    .hook('preAction', () => {
      const [files, { watch, key }] = [command.args.length - 1, command.opts<SubmitOptions>()];
      if ((watch === undefined) === (files === 0)) command.error('error: give either files or --watch <directory>');
      if (key !== undefined && files > 1) command.error('error: --key stands for one input, so give one file');
    })
    .option('--wait', 'wait until the jobs have ended, and exit with 1 unless all succeed')
    .option('--name <name>', "the input's name, instead of the file's")
    .option('--key <key>', 'an idempotency key: sending it again creates no second job')
    .option('--delay <wait>', 'let the jobs wait, as in 10m, or until a time, as in 2027-03-01T08:00Z')
    .option('--query <name=value>', 'a value for input.query; may be repeated', collectQueryParameter)
    .optionsGroup('Watching a directory:')
    .addOption(
      new Option('--watch <directory>', 'send each file that appears there, once it is complete').conflicts([
        'wait',
        'name',
        'key',
      ]),
    )
    .option('--pattern <globs...>', 'the file names to submit')
    .option('--subfolders', 'also submit files in subdirectories')
    .addOption(
      new Option('--after <what>', 'what happens to a file once its job is stored (default: delete)').choices([
        'delete',
        'archive',
        'leave',
      ]),
    )
    .option('--stable-for <duration>', 'how long a file must stay the same (default: 2s)')
    .option('--done-marker <ending>', 'submit a file only once a marker file with this suffix exists')
    .addHelpText(
      'after',
      formatExamples(
        'submit orders orders.csv --wait',
        'submit orders --watch outbox --pattern "*.csv" --after archive',
      ),
    );
}
