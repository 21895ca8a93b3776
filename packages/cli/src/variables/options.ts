import { InvalidArgumentError, type Command } from 'commander';

/** Where the values of `${env.NAME}` come from. */
export interface VariableOptions {
  env?: string | undefined;
  var?: Record<string, string> | undefined;
  /** Set when the result is saved to a cluster: omitting `--env` is then an error if named environments exist. */
  requiresEnvironment?: boolean;
}

function collectVariable(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^(\w+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write NAME=VALUE.');
  return { ...previous, [name]: value! };
}

export function addVariableOptions(command: Command): Command {
  return command
    .option('--env <name>', 'substitute ${env.NAME} from environments/<name>.yaml, or from the file with this path')
    .option('--var <name=value>', 'set one variable, overriding the files; may be repeated', collectVariable);
}
