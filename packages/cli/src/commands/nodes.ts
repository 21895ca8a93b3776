import type { NodeView, SeriesRange } from '@yardmaster/api';
import { Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { pollWhile } from '../progress.ts';
import { addApiCommand, addPagingOptions, type PagingOptions, type CommandContext } from '../remote/api-command.ts';
import { formatTime, type Columns } from '../remote/text.ts';

export const NODE_COLUMNS: Columns<NodeView> = {
  name: (node) => node.name,
  role: (node) => (node.leader ? 'controller (leader)' : node.role),
  state: (node) => node.state,
  jobs: (node) => node.load?.jobs,
  priority: (node) => (node.role === 'controller' ? node.priority : null),
  labels: (node) => node.labels.join(','),
  version: (node) => node.version,
  url: (node) => node.url,
  problem: (node) => node.problem,
};

async function drainNode({ api, print }: CommandContext, name: string, { wait }: { wait?: boolean }): Promise<void> {
  const isBusy = (node: NodeView) => wait === true && node.drain && ['active', 'draining'].includes(node.state);
  const node = await pollWhile(
    await api.call('POST /nodes/:name/drain', { params: { name } }),
    () => api.call('GET /nodes/:name', { params: { name } }),
    (current) => isBusy(current) && `Draining; jobs left: ${current.load?.jobs ?? 0}`,
  );
  print.printResult(node, `${name} is ${node.state === 'active' && node.drain ? 'draining' : node.state}.`);
  if (node.leader && node.state === 'drained')
    print.printNotice(`${name} goes on leading until another controller can.`);
  if (wait && node.state !== 'drained') process.exitCode = 1;
}

export function addNodes(program: Command): void {
  const nodes = program
    .command('nodes')
    .description('list, drain and resume nodes')
    .addHelpText(
      'afterAll',
      formatExamples('nodes', 'nodes drain worker-1 --wait', 'nodes resume worker-1', 'nodes events'),
    );
  addApiCommand(nodes, 'list', 'list the nodes', async ({ api, print }) =>
    print.printList(await api.list('GET /nodes'), '', NODE_COLUMNS),
  );
  addApiCommand(nodes, 'drain <name>', 'let a node finish its work and take no more', drainNode).option(
    '--wait',
    'wait until it is drained',
  );
  addApiCommand(nodes, 'resume <name>', 'let a drained node work again', async ({ api, print }, name: string) =>
    print.printResult(await api.call('POST /nodes/:name/resume', { params: { name } }), `${name} resumes.`),
  );
  const list = addApiCommand(
    nodes,
    'events',
    'list membership and leadership events, newest first',
    async ({ api, print }, { limit, cursor }: PagingOptions) =>
      print.printList(
        await api.list('GET /events', { query: { cursor }, maxCount: limit }),
        'There are no events yet.',
        {
          time: (event) => formatTime(event.at),
          node: (event) => event.node,
          event: (event) => event.kind,
          message: (event) => event.message,
        },
      ),
  );
  addPagingOptions(list);
}

async function showStatus({ api, print }: CommandContext, { range }: { range?: SeriesRange }): Promise<void> {
  if (range) {
    const series = await api.call('GET /series', { query: { range } });
    return print.printOutput(series, () =>
      print.printTable(series.points, {
        from: (point) => formatTime(point.at),
        succeeded: (point) => point.succeeded,
        failed: (point) => point.failed,
        backlog: (point) => point.backlog,
        'median ms': (point) => point.latencyP50Ms,
        'p95 ms': (point) => point.latencyP95Ms,
      }),
    );
  }
  const overview = await api.call('GET /overview');
  print.printOutput(overview, () => {
    print.printTable(overview.nodes, NODE_COLUMNS);
    const counts = Object.entries(overview.jobs).map(([state, count]) => `${count} ${state}`);
    print.printText(`\nJobs: ${counts.join(', ')}\n`);
    const attentionLines = overview.attention.map(({ severity, message }) => `${severity}: ${message}`);
    print.printText(attentionLines.join('\n') || 'Nothing needs attention.');
  });
}

export function addStatus(program: Command): void {
  addApiCommand(program, 'status', 'show the nodes, the jobs by state and what needs attention', showStatus)
    .addOption(
      new Option('--range <range>', 'show throughput, backlog and latency over time instead').choices([
        '15m',
        '1h',
        '6h',
        '24h',
        '7d',
      ]),
    )
    .addHelpText('after', formatExamples('status', 'status --range 1h'));
}
