import type { AddHelpTextContext, Command } from 'commander';

/** Resolves `words` to a subcommand of `parent`. A command group resolves to its first subcommand. */
function resolveCommand(words: string[], parent: Command): Command {
  const next = parent.commands.find((command) => command.name() === words[0]);
  return next ? resolveCommand(words.slice(1), next) : (parent.commands[0] ?? parent);
}

/**
 * Formats examples for help text: `command.addHelpText('after', formatExamples('run orders.yaml orders.csv'))`. When a
 * group adds it as `afterAll`, each subcommand shows only the `lines` that invoke it.
 */
export function formatExamples(...lines: string[]): (context: AddHelpTextContext) => string {
  return ({ command }) => {
    let program = command;
    while (program.parent) program = program.parent;
    const matchingLines = lines.filter(
      (line) => command.commands.length > 0 || resolveCommand(line.split(' '), program) === command,
    );
    return matchingLines.length === 0
      ? ''
      : `\nExamples:\n${matchingLines.map((line) => `  yardmaster ${line}`).join('\n')}`;
  };
}
