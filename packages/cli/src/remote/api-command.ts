import { findClosestMatch } from '@yardmaster/protocol';
import { InvalidArgumentError, type Command } from 'commander';
import type { ClusterApi } from './api.ts';
import type { Printer } from './printer.ts';
import type { ConnectionOptions } from './connection-options.ts';

export interface CommandContext {
  api: ClusterApi;
  print: Printer;
}

/** Formats the error for an unknown subcommand `word`, which commander passes to the default command of `group`. */
function formatUnknownCommandError(group: Command, word: string): string {
  const names = group.commands.map((command) => command.name());
  if (names.includes(word)) return `error: options go after "${group.name()} ${word}"\n`;
  const suggestion = findClosestMatch(word, names);
  return `error: ${group.name()} has no command "${word}"\n${suggestion ? `(Did you mean ${suggestion}?)\n` : ''}`;
}

/**
 * Adds a command that works through the API. `run` gets commander's arguments and then its options.
 * One named `list` also runs when its parent is given alone.
 */
export function addApiCommand<Arguments extends unknown[]>(
  parent: Command,
  usage: string,
  summary: string,
  run: (context: CommandContext, ...args: Arguments) => Promise<unknown>,
  isDefault = usage === 'list',
): Command {
  const command = parent.command(usage, { isDefault });
  if (isDefault) {
    command.configureOutput({
      outputError: (text, write) =>
        write(text.startsWith('error: too many') ? formatUnknownCommandError(parent, command.args[0]!) : text),
    });
    command.showHelpAfterError(`"yardmaster ${parent.name()} --help" lists its commands.`);
    parent.addHelpText(
      'after',
      `\nAlone it runs "${usage}". "yardmaster ${parent.name()} COMMAND --help" shows a command's options.`,
    );
  }
  return command
    .description(summary)
    .optionsGroup('Options of all cluster commands:')
    .option('--json', 'print JSON, for programs')
    .option('--url <url>', 'a controller, or several with commas (YARDMASTER_URL)')
    .option('--token <token>', 'a token; YARDMASTER_TOKEN keeps it out of the process list')
    .option('--data <directory>', "a local controller's data directory, instead of --url and --token (YARDMASTER_DATA)")
    .option('--config <file>', 'the settings file that names that directory')
    .optionsGroup('Options:')
    .action(async (...args: unknown[]) => {
      const options = command.opts<ConnectionOptions & { json?: boolean }>();
      const [{ createApiClient }, { Printer }, { resolveConnection }] = await Promise.all([
        import('./api.ts'),
        import('./printer.ts'),
        import('./connection-options.ts'),
      ]);
      const context = { api: createApiClient(await resolveConnection(options)), print: new Printer(options.json) };
      await run(context, ...(args as Arguments)).catch((error: unknown) => {
        if (error instanceof InvalidArgumentError) command.error(`error: ${error.message}`);
        throw error;
      });
    });
}

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export interface PagingOptions {
  limit: number;
  cursor?: string;
}

export function addPagingOptions(command: Command, limit = 50): Command {
  return command
    .option('--limit <count>', 'how many to list', parsePositiveInteger, limit)
    .option('--cursor <cursor>', 'continue where an earlier list ended');
}

export function parseCommaList(text: string): string[] {
  return text.split(',').flatMap((word) => word.trim() || []);
}
