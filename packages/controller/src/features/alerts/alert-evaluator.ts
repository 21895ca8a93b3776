import { hash } from 'node:crypto';
import type { Alert } from '@yardmaster/api';
import { sleepUnlessAborted } from '@yardmaster/connectors';
import type { Catalog, WatchRule } from '@yardmaster/engine';
import { ErrorState } from '@yardmaster/node';
import { getErrorMessage, Mutex } from '@yardmaster/protocol';
import type { Incident, AlertChanges } from '@yardmaster/store';
import { AwaitedSubmitEntry, type Input } from '../../dispatch/intake.ts';
import { evaluateRule, type RuleState } from './checks.ts';
import type { CommitDependencies, LeaderService } from '../../leader-service.ts';

const EVALUATION_INTERVAL_MS = 1000;

/** A rule's id hashes what it watches, so its incidents survive changes to its limits or to the rest of its profile. */
function collectRules({ profiles }: Catalog): Map<string, { watcher: string; rule: WatchRule }> {
  const rules = new Map<string, { watcher: string; rule: WatchRule }>();
  for (const [watcher, { spec, policy }] of profiles) {
    for (const rule of (policy.enabled && spec?.watch) || []) {
      let id = JSON.stringify([watcher, rule.for, rule.for === 'silence' && [rule.profile, rule.key]]);
      do id = hash('sha256', id, 'base64url');
      while (rules.has(id));
      rules.set(id, { watcher, rule });
    }
  }
  return rules;
}

function createAlert({ id, kind, subject, message, facts, opened_at, closed_at }: Incident): Alert {
  return {
    incident: id,
    state: closed_at === null ? 'open' : 'closed',
    kind,
    subject,
    message: closed_at === null ? message : `over: ${message}`,
    openedAt: new Date(opened_at).toISOString(),
    closedAt: closed_at === null ? null : new Date(closed_at).toISOString(),
    facts: JSON.parse(facts) as Alert['facts'],
  };
}

interface Dependencies extends CommitDependencies {
  writer: string;
}

/**
 * Checks the rules under `watch`, and runs each rule's profile once for each incident. An incident is written before
 * its job is made, and the job has a key, so a leader that dies in between neither loses the alert nor repeats it.
 */
export class AlertEvaluator implements LeaderService {
  #mutex = new Mutex();
  #revision = -1;
  #rules: ReturnType<typeof collectRules> = new Map();
  #isIdle = false;
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  start(signal: AbortSignal): void {
    void this.#runLoop(signal);
  }

  async #runLoop(signal: AbortSignal): Promise<void> {
    const errorState = new ErrorState(this.#dependencies.node.log, 'alerts work again');
    while (!signal.aborted) {
      await this.#runExclusive().then(
        () => errorState.clear(),
        (error: unknown) =>
          signal.aborted || errorState.set(`cannot raise alerts, and keeps trying: ${getErrorMessage(error)}`),
      );
      await sleepUnlessAborted(EVALUATION_INTERVAL_MS, signal);
    }
  }

  /** Resolves once the rules of the current catalog apply. */
  async applyCatalog(): Promise<void> {
    if (collectRules(this.#dependencies.node.catalog.current).size > 0) await this.#runExclusive().catch(() => {});
  }

  #runExclusive(): Promise<void> {
    return this.#mutex.runExclusive(() => this.#runOnce());
  }

  async #runOnce(): Promise<void> {
    const catalog = this.#dependencies.node.catalog.current;
    if (catalog.revision !== this.#revision) this.#rules = collectRules(catalog);
    this.#revision = catalog.revision;
    if (this.#isIdle && this.#rules.size === 0) return;
    this.#isIdle = false;
    try {
      await this.#evaluateRules();
    } finally {
      await this.#sendNotifications();
    }
    this.#isIdle = this.#rules.size === 0;
  }

  async #evaluateRules(): Promise<void> {
    const { store, catalog } = this.#dependencies.node;
    const [stored, incidents, now] = await Promise.all([
      store.incidents.readRuleStates(),
      store.incidents.listOpen(),
      store.nodes.readDatabaseTime(),
    ]);
    const watchers = [...catalog.current.profiles].filter(([, { spec }]) => spec?.watch).map(([name]) => name);
    const changes: AlertChanges = {
      ruleStates: [],
      deletedRules: [...stored.keys()].filter((id) => !this.#rules.has(id)),
      opened: [],
      closed: incidents.filter(({ rule }) => !this.#rules.has(rule)).map(({ id }) => ({ id, shouldNotify: false })),
    };
    for (const [id, { watcher, rule }] of this.#rules) {
      const [since, timestamps] = JSON.parse(stored.get(id) ?? `[${now},[]]`) as [number, [string, number][]];
      const memory: RuleState = { since, timestamps: new Map(timestamps) };
      const ruleIncidents = incidents.filter((incident) => incident.rule === id);
      const open = new Set(ruleIncidents.map(({ subject }) => subject));
      const findings = await evaluateRule(rule, { store, now, memory, open, alertProfiles: watchers });

      const text = JSON.stringify([since, [...memory.timestamps]]);
      if (text !== stored.get(id)) changes.ruleStates.push({ rule: id, memory: text });
      for (const { subject, message, facts } of findings.filter(({ subject }) => !open.has(subject))) {
        changes.opened.push({ rule: id, watcher, kind: rule.for, subject, message, facts: JSON.stringify(facts) });
      }
      for (const incident of ruleIncidents) {
        // An incident stays open while its opening notification is pending.
        if (!incident.owes && !findings.some(({ subject }) => subject === incident.subject))
          changes.closed.push({ id: incident.id, shouldNotify: rule.recovery });
      }
    }
    await store.incidents.change(this.#dependencies.writer, changes);
  }

  async #sendNotifications(): Promise<void> {
    const { store, catalog, log } = this.#dependencies.node;
    for (const incident of await store.incidents.listPendingNotifications()) {
      const { id, watcher: profile, opened_at } = incident;
      const alert = createAlert(incident);
      const job = catalog.current.profiles.has(profile)
        ? await this.#submitAlert({
            profile,
            input: Buffer.from(JSON.stringify(alert)),
            info: { name: `incident-${id}-${alert.state}.json`, contentType: 'application/json' },
            key: `incident:${id}:${opened_at}:${alert.state}`,
          })
        : undefined;
      await store.incidents.markNotified(this.#dependencies.writer, incident, job ? Number(job.id) : null);
      log[alert.state === 'open' ? 'warn' : 'info']({ profile }, `incident ${id}: ${alert.message}`);
    }
  }

  /** Bypasses admission control, since the alert may be about a full backlog. */
  #submitAlert(input: Input): Promise<{ id: string }> {
    return new Promise((resolve, reject) =>
      this.#dependencies.committer.add(new AwaitedSubmitEntry(input, resolve, reject)),
    );
  }
}
