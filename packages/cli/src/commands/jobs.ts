import type { BulkRequest, JobFilter } from '@yardmaster/api';
import { JOB_STATUSES } from '@yardmaster/protocol';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { formatExamples } from '../help-examples.ts';
import { addApiCommand, addPagingOptions, parsePositiveInteger, type PagingOptions } from '../remote/api-command.ts';

type FilterOptions = Omit<JobFilter, 'q' | 'resolved'> & { search?: string; resolved?: boolean; unresolved?: boolean };
type BulkOptions = FilterOptions &
  Omit<BulkRequest, 'action' | 'filter' | 'version'> & {
    all?: boolean;
    yes?: boolean;
    dryRun?: boolean;
    on?: BulkRequest['version'];
    wait?: boolean;
  };

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const FORCE_HELP = 'proceed for a job that is resolved or has not ended, though it may deliver twice';
const importJobActions = () => import('../remote/jobs.ts');

function parseTimeOption(text: string): string {
  const [, count, unit] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  const [, day, clock = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[ T](.+))?$/.exec(text) ?? [];
  const time = new Date(unit ? Date.now() - Number(count) * UNIT_MS[unit]! : day ? `${day}T${clock}` : NaN);
  if (time.toJSON() === null || (day && new Date(day).toJSON()?.slice(0, 10) !== day)) {
    throw new InvalidArgumentError('Write a time such as "2027-01-31 08:00", or an age such as 2h.');
  }
  return time.toISOString();
}

function addFilterOptions(command: Command): Command {
  return command
    .option('--profile <name>', 'of this profile')
    .addOption(new Option('--status <status>', 'in this state').choices(JOB_STATUSES))
    .option('--node <name>', 'that ended or are running on this node')
    .option('--root <id>', 'of this chain')
    .option('--from <time>', 'created since this local time, or within an age such as 2h', parseTimeOption)
    .option('--to <time>', 'created before it', parseTimeOption)
    .option('--key <name=value>', 'with this business key')
    .addOption(new Option('--unresolved', 'that failed, and were neither dismissed nor replayed').conflicts('resolved'))
    .option('--resolved', 'that failed, and were dismissed or replayed')
    .option('-q, --search <text>', 'with this id or business key, or with this text in a name, an error or a payload');
}

function createJobFilter({ profile, status, node, root, from, to, search, key, ...flags }: FilterOptions): JobFilter {
  const resolved = flags.resolved ? 'true' : flags.unresolved ? 'false' : undefined;
  return { profile, status, node, root, from, to, q: search, key, resolved };
}

function parseVersionOption(text: string): BulkRequest['version'] {
  if (text === 'current' || text === 'original') return text;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Write current, original or the number of a version.');
}

/** Adds the options that select jobs by filter instead of by id. */
function addBulkOptions(command: Command): Command {
  return addFilterOptions(command)
    .option('--all', 'without a filter')
    .option('--dry-run', 'only count the jobs that match')
    .option('-y, --yes', 'do not ask for confirmation')
    .hook('preAction', () => {
      const options = command.opts<BulkOptions>();
      const isBulk =
        options.all === true || Object.values(createJobFilter(options)).some((value) => value !== undefined);
      if (isBulk === command.args.length > 0) command.error('error: give either ids, or a filter or --all');
      if (options.dryRun && !isBulk) command.error('error: --dry-run counts the jobs of a filter');
      if (options.wait && isBulk) command.error('error: --wait waits for the replay of one job');
    });
}

function addJobAction(jobs: Command, action: 'retry' | 'cancel' | 'dismiss', summary: string): Command {
  return addBulkOptions(
    addApiCommand(jobs, `${action} [ids...]`, summary, async (context, ids: string[], options: BulkOptions) => {
      const { applyActionToJobs, runBulkAction } = await importJobActions();
      const { note, force } = options;
      if (ids.length > 0) await applyActionToJobs(context, action, ids, options);
      else await runBulkAction(context, { action, filter: createJobFilter(options), note, force }, options);
    }),
  );
}

function addReplay(jobs: Command): void {
  const command = addApiCommand(
    jobs,
    'replay [id] [file]',
    'create new jobs from ended ones, by id or by filter; a file replaces the input',
    async (context, id: string | undefined, file: string | undefined, options: BulkOptions) => {
      const { replayJob, runBulkAction } = await importJobActions();
      const replayOptions = { version: options.on, response: options.response };
      if (id !== undefined) await replayJob(context, id, file, replayOptions, options);
      else
        await runBulkAction(
          context,
          { action: 'replay', filter: createJobFilter(options), ...replayOptions, force: options.force },
          options,
        );
    },
  )
    .option('--on <version>', "the profile's version: current (the default), original or a number", parseVersionOption)
    .option('--response <number>', 'deliver only this response, counted from 1', parsePositiveInteger)
    .option('--wait', 'wait until it has ended')
    .option('--force', FORCE_HELP);
  addBulkOptions(command);
}

export function addJobs(program: Command): void {
  const jobs = program
    .command('jobs')
    .description('find, inspect, retry, replay, dismiss and cancel jobs')
    .addHelpText(
      'afterAll',
      formatExamples(
        'jobs --status failed --from 2h',
        'jobs -q 4711',
        'jobs --key order=4711',
        'jobs show 1042',
        'jobs chain 1042',
        'jobs input 1042 > order.csv',
        'jobs output 1042 --records',
        'jobs retry 1042 1043',
        'jobs retry --profile orders',
        'jobs cancel --profile orders --dry-run',
        'jobs cancel-chain 1042',
        'jobs dismiss 1042 --note "sent by hand"',
        'jobs replay 1042 order.csv --wait',
        'jobs replay --profile orders --from 2h --on original --response 2',
        'jobs stats --profile orders',
      ),
    );

  type ListOptions = FilterOptions & PagingOptions;
  const list = addApiCommand(jobs, 'list', 'list jobs, newest first', async ({ api, print }, options: ListOptions) => {
    const query = { ...createJobFilter(options), cursor: options.cursor };
    // A search returns its first non-empty page rather than scanning the whole history.
    const page = await api.list('GET /jobs', {
      query,
      maxCount: options.limit,
      stopAtFirstItem: options.search !== undefined,
    });
    print.printList(page, 'No job matches.', (await importJobActions()).JOB_COLUMNS);
  });
  addPagingOptions(addFilterOptions(list));

  addApiCommand(
    jobs,
    'show <id>',
    'show a job with its attempts, log lines and responses',
    async (context, id: string) =>
      (await importJobActions()).showJob(context, await context.api.call('GET /jobs/:id', { params: { id } })),
  );
  addApiCommand(jobs, 'chain <id>', "list the job's whole chain", async ({ api, print }, id: string) =>
    print.printList(
      await api.list('GET /jobs/:id/chain', { params: { id } }),
      '',
      (await importJobActions()).JOB_COLUMNS,
    ),
  );
  for (const side of ['input', 'output'] as const) {
    addApiCommand(
      jobs,
      `${side} <id>`,
      `write a job's ${side} to standard output`,
      async (context, id: string, { records }: { records?: boolean }) =>
        (await importJobActions()).showPayload(context, id, side, records),
    ).option('--records', 'its first records, as JSON');
  }
  addJobAction(jobs, 'retry', 'run failed jobs again, by id or by filter').option('--force', FORCE_HELP);
  addJobAction(jobs, 'cancel', 'cancel unfinished jobs, by id or by filter');
  addApiCommand(
    jobs,
    'cancel-chain <id>',
    "cancel the job's whole chain, with its tasks and waits",
    async ({ api, print }, id: string) => {
      const cancelled = await api.call('POST /jobs/:id/chain/cancel', { params: { id } });
      print.printResult(cancelled, `Cancelled jobs: ${cancelled.jobs}. Cancelled tasks and waits: ${cancelled.waits}.`);
    },
  );
  addJobAction(jobs, 'dismiss', 'resolve failures without running them again, by id or by filter').option(
    '--note <text>',
    'why',
  );
  addReplay(jobs);
  addApiCommand(jobs, 'stats', 'count jobs by state', async ({ api, print }, { profile }: { profile?: string }) => {
    const stats = await api.call('GET /stats', { query: { profile } });
    print.printOutput(stats, () => print.printFields(stats.jobs));
  }).option('--profile <name>', 'of this profile');
}
