import type { Json } from '@yardmaster/protocol';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { parseCommaList, addApiCommand, type CommandContext } from '../remote/api-command.ts';
import type { RolloutOptions } from '../remote/rollouts.ts';
import { formatTime } from '../remote/text.ts';
import { NODE_COLUMNS } from './nodes.ts';

function parseJsonOption(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    throw new InvalidArgumentError('Write JSON, such as \'{"days": 30}\'.');
  }
}

function addNodeSelectionOptions(command: Command, timeout: string): Command {
  return command
    .option('--nodes <names>', 'only these nodes, comma-separated', parseCommaList)
    .addOption(new Option('--role <role>', 'only these nodes').choices(['controller', 'worker']))
    .option('--labels <labels>', 'only workers with all of these, comma-separated', parseCommaList)
    .option('--timeout <duration>', `how long each node has ${timeout} (default 1m)`)
    .option('--no-wait', 'return once it has started');
}

async function showClusterStatus({ api, print }: CommandContext): Promise<void> {
  const cluster = await api.call('GET /cluster');
  print.printOutput(cluster, () => {
    const { leader, epoch, nodes, restart } = cluster;
    print.printText(`${leader} leads, in epoch ${epoch}.\n`);
    print.printTable(nodes, NODE_COLUMNS);
    if (!restart) return;
    const done = restart.nodes.filter(({ state }) => state === 'done').length;
    const progress = `${restart.state}, ${done} of ${restart.nodes.length} restarted`;
    print.printText(
      `\nRolling restart of ${formatTime(restart.startedAt)}: ${progress}${restart.error ? `; ${restart.error}` : ''}`,
    );
  });
}

export function addCluster(program: Command): void {
  const cluster = program
    .command('cluster')
    .description('show the leader, restart the nodes one at a time, and run commands on them')
    .addHelpText(
      'afterAll',
      formatExamples(
        'cluster',
        'cluster leader',
        'cluster restart',
        'cluster commands',
        `cluster run clear-cache --role worker --args '{"days": 30}'`,
        'cluster runs 7',
      ),
    );
  const importRollouts = () => import('../remote/rollouts.ts');

  addApiCommand(
    cluster,
    'status',
    'show the leader, the nodes and the latest rolling restart',
    showClusterStatus,
    true,
  );
  addApiCommand(
    cluster,
    'leader',
    "print the leader's name; the exit code is 1 if there is none",
    async ({ api, print }) => {
      const { leader, nodes } = await api.call('GET /cluster');
      print.printResult(
        nodes.find(({ name }) => name === leader),
        leader,
      );
    },
  );
  addApiCommand(
    cluster,
    'rotate-secret',
    'activate a new cluster secret, once every node runs with it as YARDMASTER_SECRET and the old one as YARDMASTER_OLD_SECRET',
    async ({ api, print }) =>
      print.printResult(
        await api.call('POST /cluster/rotate-secret'),
        'The new secret is in force on every node. Remove YARDMASTER_OLD_SECRET, or the file secret.old; no restart is needed.',
      ),
  ).addHelpText('after', formatExamples('cluster rotate-secret'));
  addNodeSelectionOptions(
    addApiCommand(
      cluster,
      'restart',
      'restart the nodes one at a time, the leader last',
      async (context, options: RolloutOptions) => (await importRollouts()).restartNodes(context, options),
    ),
    'to come back once it has drained',
  );
  addApiCommand(cluster, 'commands', 'list the modules that can be run as commands', async ({ api, print }) =>
    print.printList(await api.list('GET /cluster/commands'), 'No module exports a function named "command".', {
      name: ({ name }) => name,
      version: ({ version }) => version,
    }),
  );
  addNodeSelectionOptions(
    addApiCommand(
      cluster,
      'run <command>',
      "run a command and print each node's result",
      async (context, name: string, options: RolloutOptions) =>
        (await importRollouts()).runCommand(context, name, options),
    ),
    'to run it',
  )
    .option('--args <json>', 'what the command gets as args', parseJsonOption)
    .option('--one-by-one', 'one node after another, up to the first that fails');
  addApiCommand(cluster, 'runs [id]', 'list the latest runs of commands, or show one', async (context, id?: string) => {
    const { api, print } = context;
    if (id !== undefined) return (await importRollouts()).showRun(context, id);
    print.printList({ ...(await api.list('GET /cluster/runs')), next: null }, 'No command has run yet.', {
      id: (run) => run.id,
      command: (run) => run.command,
      state: (run) => run.state,
      started: (run) => formatTime(run.startedAt),
      by: (run) => run.author,
      error: (run) => run.error,
    });
  });
}
