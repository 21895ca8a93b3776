import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from '@yardmaster/node';
import { JOB_STATUSES, NODE_STATES } from '@yardmaster/protocol';
import { REMOVED_JOBS_WRITER } from '@yardmaster/store';
import { countJobsByProfile, type ProfileCounts } from '../jobs/lookup.ts';
import type { Services } from '../../http/services.ts';
import { ATTENTION_KINDS } from './attention.ts';
import { getOverview } from './overview.ts';
import { ProfileLabels } from './profile-labels.ts';

/** Bounds the database read, so that the node's other metrics are served during an outage. */
const READ_TIMEOUT_MS = 4000;
const LATENCY_BUCKETS = [0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600, 3600];
const END_STATUSES = ['succeeded', 'failed', 'cancelled'] as const;

/** Samples with the same labels are added up. */
type Sample = [labels: Record<string, string>, value: number];

async function readSnapshot(services: Services) {
  const { store } = services;
  const [counts, overview, tallies, unresolved, incidents] = await Promise.all([
    countJobsByProfile(services, true),
    getOverview(services, false),
    store.activity.listCountsByWriter(),
    store.failures.countUnresolved(),
    store.incidents.listOpen(),
  ]);
  return { services, counts, overview, tallies, unresolved, incidents };
}

type Snapshot = Awaited<ReturnType<typeof readSnapshot>> & { before: Map<string, ProfileCounts> };

/** Only the leader has these, so that a sum over all controllers counts each job once. */
export function addClusterMetrics({ metrics, settings }: Node, getLeaderServices: () => Services | undefined): void {
  const labels = new ProfileLabels(settings.metricProfiles);
  let last: Snapshot | undefined;
  let reading: Promise<Snapshot | undefined> | undefined;

  async function refreshSnapshot(): Promise<Snapshot | undefined> {
    const services = getLeaderServices();
    const now =
      services &&
      (await Promise.race([readSnapshot(services).catch(() => {}), sleep(READ_TIMEOUT_MS, undefined, { ref: false })]));
    if (!now) return undefined;
    labels.updateProfiles(services.catalog().profiles, now.counts);
    // Jobs that ended under another leader were counted by that leader.
    return (last = { ...now, before: last?.services === services ? last.counts : now.counts });
  }

  /** All metrics of a scrape share one snapshot. */
  const getSnapshot = (): Promise<Snapshot | undefined> =>
    (reading ??= refreshSnapshot().finally(() => (reading = undefined)));

  function defineMetric(
    name: string,
    help: string,
    labelNames: string[],
    getSamples: (reading: Snapshot) => Sample[],
  ): void {
    const isCounter = name.endsWith('_total');
    let sums = new Map<string, Sample>();
    let counted: Snapshot | undefined;
    function add(now: Snapshot | undefined): void {
      if (now && now === counted) return;
      const earlier = sums;
      sums = new Map();
      for (const [labels, value] of now ? getSamples((counted = now)) : []) {
        const key = Object.values(labels).join('\n');
        const sum = sums.get(key) ?? (isCounter ? earlier.get(key) : undefined);
        sums.set(key, [labels, (sum?.[1] ?? 0) + value]);
      }
    }
    metrics.add(({ Counter, Gauge }, registry) => {
      const metric: Pick<InstanceType<typeof Counter>, 'inc' | 'reset'> = new (isCounter ? Counter : Gauge)({
        name,
        help,
        labelNames,
        registers: [registry],
        async collect() {
          add(await getSnapshot());
          metric.reset();
          for (const sample of sums.values()) metric.inc(...sample);
        },
      });
      // Without labels, the library would show a backup's lack of a value as 0.
      if (labelNames.length === 0) metric.reset = () => (metric as InstanceType<typeof Gauge>).remove({});
    });
  }

  /** Every label starts at 0, since Prometheus sees no rise in a series that has just appeared. */
  const createProfileSamples = (extraLabels: Sample[0], values: Iterable<[string, number]>): Sample[] => [
    ...labels.all.map((profile): Sample => [{ profile, ...extraLabels }, 0]),
    ...[...values].map(([profile, value]): Sample => [{ profile: labels.getLabel(profile), ...extraLabels }, value]),
  ];
  /** A manual retry decrements the failure count, but a counter must not decrease. */
  const getIncreases = (
    { counts, before }: Snapshot,
    getValue: (counts: ProfileCounts) => number,
  ): [string, number][] =>
    [...counts].map(([profile, now]) => [
      profile,
      Math.max(0, getValue(now) - (before.has(profile) ? getValue(before.get(profile)!) : 0)),
    ]);

  defineMetric(
    'yardmaster_jobs',
    'Jobs by profile and state, also those cleaned up.',
    ['profile', 'status'],
    ({ counts }) =>
      JOB_STATUSES.flatMap((status) =>
        createProfileSamples(
          { status },
          [...counts].map(([profile, { jobs }]) => [profile, jobs[status]]),
        ),
      ),
  );
  defineMetric('yardmaster_jobs_ended_total', 'Jobs that have ended under this leader.', ['profile', 'status'], (now) =>
    END_STATUSES.flatMap((status) =>
      createProfileSamples(
        { status },
        getIncreases(now, ({ jobs }) => jobs[status]),
      ),
    ),
  );
  defineMetric('yardmaster_job_run_seconds_total', 'The time that those jobs have run.', ['profile'], (now) =>
    createProfileSamples(
      {},
      getIncreases(now, ({ runMs }) => runMs / 1000),
    ),
  );
  defineMetric('yardmaster_jobs_removed', 'Jobs that have been cleaned up.', ['profile'], ({ tallies }) =>
    createProfileSamples(
      {},
      tallies
        .filter(({ writer }) => writer === REMOVED_JOBS_WRITER)
        .map(({ profile, succeeded, failed, cancelled }) => [profile, -(succeeded + failed + cancelled)]),
    ),
  );
  defineMetric(
    'yardmaster_unresolved_failures',
    'Failed jobs that nobody has dealt with.',
    ['profile'],
    ({ unresolved }) => createProfileSamples({}, unresolved),
  );
  defineMetric(
    'yardmaster_agent_problem',
    'Agents that have a problem.',
    ['profile', 'type'],
    ({ services: { leader, catalog } }) =>
      [...catalog().profiles].flatMap(([name, { spec }]): Sample[] =>
        spec?.agent
          ? [[{ profile: labels.getLabel(name), type: spec.agent.type }, Number(leader.agents.errors.has(name))]]
          : [],
      ),
  );
  defineMetric(
    'yardmaster_open_incidents',
    "Open incidents of the profiles' own alert rules.",
    ['profile'],
    ({ incidents }) =>
      createProfileSamples(
        {},
        incidents.map(({ watcher }) => [watcher, 1]),
      ),
  );
  defineMetric(
    'yardmaster_attention',
    "The entries of the overview's list of what needs attention.",
    ['kind'],
    ({ overview }) =>
      ATTENTION_KINDS.map((kind) => [{ kind }, overview.attention.filter((entry) => entry.kind === kind).length]),
  );
  defineMetric('yardmaster_nodes', 'Nodes by role and state.', ['role', 'state'], ({ overview: { nodes } }) =>
    ['controller', 'worker'].flatMap((role) =>
      NODE_STATES.map((state): Sample => [
        { role, state },
        nodes.filter((node) => node.role === role && node.state === state).length,
      ]),
    ),
  );
  defineMetric(
    'yardmaster_assigned_jobs',
    'The jobs that the leader has handed to a worker.',
    ['worker'],
    ({ services }) => [...services.leader.scheduler.workers.values()].map(({ name, jobs }) => [{ worker: name }, jobs]),
  );
  defineMetric('yardmaster_backlog', 'Jobs that are queued or running.', [], ({ overview: { jobs } }) => [
    [{}, jobs.queued + jobs.running],
  ]);
  defineMetric('yardmaster_backlog_limit', 'The backlog at which input is refused.', [], () => [
    [{}, settings.maxBacklog],
  ]);
  defineMetric('yardmaster_disk_free_bytes', "The free space of the leader's data directory.", [], ({ services }) => [
    [{}, services.node.admissionControl.view.disk.freeMb * 1024 * 1024],
  ]);
  defineMetric('yardmaster_disk_reserve_bytes', 'The free space at which input is refused.', [], () => [
    [{}, settings.minFreeDisk * 1024 * 1024],
  ]);

  metrics.add(({ Histogram }, registry) => {
    const latency: InstanceType<typeof Histogram> = new Histogram({
      name: 'yardmaster_job_latency_seconds',
      help: 'From acceptance to end, of a sample of the jobs.',
      buckets: LATENCY_BUCKETS,
      registers: [registry],
      collect() {
        const sampler = getLeaderServices()?.sampler;
        if (sampler) sampler.onLatency = (latencyMs) => latency.observe(latencyMs / 1000);
      },
    });
  });
}
