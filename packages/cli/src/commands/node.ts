import type { NodeLaunch } from '@yardmaster/node/supervisor';
import type { Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { launchNode, formatLogin, onStopSignal, addSettingOptions } from '../nodes/launch.ts';

const SHUTDOWN_HELP = 'SIGTERM or SIGINT drains it. If it dies, it is started again.';

function addNode(program: Command, role: NodeLaunch['role'], description: string, ...samples: string[]): void {
  addSettingOptions(program.command(role), role)
    .summary(`run one ${role}`)
    .description(`${description} ${SHUTDOWN_HELP}`)
    .addHelpText('after', formatExamples(...samples))
    .action(async (options: Record<string, unknown>) => {
      const node = launchNode(role, options);
      onStopSignal(() => node.stop('alone'));
      const { password } = (await node.started) ?? {};
      if (password) console.error(`Login: ${formatLogin(password)}`);
      process.exitCode = await node.ended;
    });
}

export function addController(program: Command): void {
  const description =
    'Run a controller: it accepts input, dispatches jobs to workers, and serves the API and the Control Center.';
  addNode(
    program,
    'controller',
    description,
    'controller',
    'controller --host 0.0.0.0 --advertise 10.0.0.5 --priority 10',
  );
}

export function addWorker(program: Command): void {
  const description = 'Run a worker: it converts and delivers jobs, and serves HTTP agents.';
  addNode(program, 'worker', description, 'worker', 'worker --http-port 8082 --labels edi', 'worker --join 10.0.0.5');
}
