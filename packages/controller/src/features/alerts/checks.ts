import { createCalendar } from '@yardmaster/connectors';
import type { WatchRule } from '@yardmaster/engine';
import type { Json } from '@yardmaster/protocol';
import type { Store } from '@yardmaster/store';
import ms from 'ms';

const RECENT_EVENT_COUNT = 200;

/** The state of a rule between evaluations. Stored, so it survives a leader change. */
export interface RuleState {
  /** When the rule began to apply. */
  since: number;
  /** One timestamp per subject. Its meaning depends on the kind of rule. */
  timestamps: Map<string, number>;
}

export interface Finding {
  subject: string;
  message: string;
  facts: Record<string, Json>;
}

export interface RuleContext {
  store: Store;
  now: number;
  memory: RuleState;
  /** The subjects that have an open incident under this rule. */
  open: Set<string>;
  /** Every profile with a `watch`. */
  alertProfiles: string[];
}

type Rule<Kind> = Extract<WatchRule, { for: Kind }>;

/** `timestamps` holds the time of each profile's newest known failure. */
async function checkFailures(
  rule: Rule<'failures'>,
  { store, now, memory, open, alertProfiles }: RuleContext,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  // Excludes chains started by alerts, so that a failing alert raises no further alert.
  for (const { profile, seq, at } of await store.failures.findNewest(memory.since, alertProfiles)) {
    if (rule.profiles && !rule.profiles.includes(profile)) continue;
    const isNew = at > (memory.timestamps.get(profile) ?? 0);
    if (isNew) memory.timestamps.set(profile, at);
    else if (!open.has(profile) || now - at >= rule.quiet) continue;
    const [job] = open.has(profile) ? [] : await store.history.readRows([seq], new Map());
    const facts = { profile, job: job?.id ?? null, input: job?.name ?? null, error: job?.error?.message ?? null };
    findings.push({ subject: profile, message: `${job ? `job ${job.id}` : 'a job'} of ${profile} has failed`, facts });
  }
  return findings;
}

/**
 * `timestamps` holds when the backlog exceeded `rule.above`. An incident closes at half that limit, to avoid flapping.
 */
async function checkBacklog(
  rule: Rule<'backlog'>,
  { store, now, memory, open, alertProfiles }: RuleContext,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [profile, { open: jobs }] of await store.activity.countByProfile()) {
    if (rule.profiles ? !rule.profiles.includes(profile) : alertProfiles.includes(profile)) continue;
    const since = memory.timestamps.get(profile) ?? now;
    if (jobs > rule.above) memory.timestamps.set(profile, since);
    else memory.timestamps.delete(profile);
    if (open.has(profile) ? jobs > rule.above / 2 : jobs > rule.above && now - since >= rule.lasting) {
      const message = `${profile} has a backlog of ${jobs}, which is more than ${rule.above}`;
      findings.push({ subject: profile, message, facts: { profile, jobs, above: rule.above } });
    }
  }
  return findings;
}

/** `timestamps` holds each node's last known loss. Events also reveal a node that rejoined between evaluations. */
async function checkLostNodes({ store, memory, open }: RuleContext): Promise<Finding[]> {
  const events = (await store.events.list(RECENT_EVENT_COUNT)).filter(({ kind }) => kind === 'lost');
  const findings: Finding[] = [];
  const members = await store.nodes.list();
  for (const name of memory.timestamps.keys())
    if (!members.some((member) => member.name === name)) memory.timestamps.delete(name);
  for (const { name, role, state } of members) {
    const event = events.find(({ node }) => node === name);
    const isNew = event !== undefined && event.at > (memory.timestamps.get(name) ?? memory.since);
    if (isNew) memory.timestamps.set(name, event.at);
    if (isNew || (open.has(name) && state === 'lost')) {
      findings.push({ subject: name, message: event?.message ?? `${name} is lost`, facts: { node: name, role } });
    }
  }
  return findings;
}

/** `timestamps` holds the time of the last arrival, so it survives the removal of that job. */
async function checkSilence(rule: Rule<'silence'>, { store, now, memory, open }: RuleContext): Promise<Finding[]> {
  const { profile, within, by, timezone } = rule;
  const [key] = Object.entries(rule.key ?? {}).map(([name, value]) => ({ name, value }));
  // Only the first evaluation of a rule scans the whole history.
  const from = now === memory.since ? undefined : (memory.timestamps.get(profile) ?? memory.since - within) + 1;
  const query = { profile, key, from };
  const { numbers } = await store.history.search(query, new Map(), { limit: 1, budgetMs: Infinity });
  for (const { createdAt } of await store.history.readRows(numbers, new Map()))
    memory.timestamps.set(profile, createdAt);

  const lastAt = memory.timestamps.get(profile);
  const deadline = by === undefined ? now : (createCalendar({ schedule: by, timezone }).getLatestTicks(1, now)[0] ?? 0);
  // Without deadlines, the rule allows its full interval for the first arrival.
  const applies = open.has(profile) || deadline >= memory.since + (by === undefined && !lastAt ? within : 0);
  if (!applies || (lastAt ?? -Infinity) > deadline - within) return [];
  const description = key ? `no job with ${key.name} "${key.value}"` : 'no job';
  const until = new Date(deadline).toISOString();
  return [
    {
      subject: profile,
      message: `${profile} has had ${description} in the ${ms(within, { long: true })} before ${until}`,
      facts: {
        profile,
        key: rule.key ?? null,
        deadline: until,
        lastAt: lastAt ? new Date(lastAt).toISOString() : null,
      },
    },
  ];
}

/** Returns the current violations of `rule`, and updates its state in `context`. */
export function evaluateRule(rule: WatchRule, context: RuleContext): Promise<Finding[]> {
  switch (rule.for) {
    case 'failures':
      return checkFailures(rule, context);
    case 'backlog':
      return checkBacklog(rule, context);
    case 'lost-node':
      return checkLostNodes(context);
    case 'silence':
      return checkSilence(rule, context);
  }
}
