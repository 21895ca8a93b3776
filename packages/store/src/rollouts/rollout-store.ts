import type { Json, NodeRole } from '@yardmaster/protocol';
import { sql } from 'kysely';
import type { Database, Sql } from '../database/database.ts';
import { runFenced } from '../cluster/fencing.ts';
import type { Rollout, RolloutPlan, RolloutStep, RolloutStepOutcome } from './tables.ts';

const MAX_RETAINED_ROLLOUTS = 200;

/** Literals, because neither database matches a partial index against bound parameters. */
export const IS_ROLLOUT_STEP_ACTIVE = sql<boolean>`rollout_turn.state in ('asked', 'running')`;

interface RolloutFilter {
  id?: number;
  before?: number;
  kind?: 'restart' | 'command';
  running?: true;
  limit?: number;
}

async function selectRollouts(
  from: Sql,
  { id, before, kind, running, limit = MAX_RETAINED_ROLLOUTS }: RolloutFilter,
): Promise<Rollout[]> {
  let query = from.selectFrom('rollout').selectAll().orderBy('id', 'desc').limit(limit);
  if (id !== undefined) query = query.where('id', '=', id);
  if (before !== undefined) query = query.where('id', '<', before);
  if (kind) query = query.where('command', kind === 'restart' ? 'is' : 'is not', null);
  if (running) query = query.where('state', '=', 'running');
  const rows = await query.execute();
  if (rows.length === 0) return [];
  const ids = rows.map((row) => row.id);
  const steps = await from
    .selectFrom('rollout_turn')
    .selectAll()
    .where('rollout', 'in', ids)
    .orderBy('place')
    .execute();
  return rows.map(({ args, one_by_one, timeout_ms, started_at, ended_at, ...otherFields }) => ({
    ...otherFields,
    args: JSON.parse(args) as Json,
    oneByOne: one_by_one === 1,
    timeoutMs: timeout_ms,
    startedAt: started_at,
    endedAt: ended_at,
    steps: steps
      .filter(({ rollout }) => rollout === otherFields.id)
      .map((step) => ({ ...step, outcome: JSON.parse(step.outcome ?? 'null') as RolloutStep['outcome'] })),
  }));
}

/** Restarts and commands that run on several nodes, in parallel or sequentially. Any leader can resume one. */
export class RolloutStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Newest first. */
  list(filter: RolloutFilter): Promise<Rollout[]> {
    return selectRollouts(this.#database.sql, filter);
  }

  /** Resolves with the rollout's id, or with `undefined` for a restart while another restart is running. */
  create(leader: string, plan: RolloutPlan, nodes: { name: string; role: NodeRole }[]): Promise<number | undefined> {
    const { args, oneByOne, timeoutMs, ...otherFields } = plan;
    return runFenced(this.#database, leader, async (trx) => {
      if (plan.command === null && (await selectRollouts(trx, { kind: 'restart', running: true })).length > 0)
        return undefined;
      const { id } = await trx
        .insertInto('rollout')
        .values({
          ...otherFields,
          args: JSON.stringify(args),
          one_by_one: Number(oneByOne),
          timeout_ms: timeoutMs,
          state: 'running',
          started_at: this.#database.now,
        })
        .returning('id')
        .executeTakeFirstOrThrow();
      await trx
        .insertInto('rollout_turn')
        .values(
          nodes.map(({ name, role }, ordinal) => ({
            rollout: id,
            node: name,
            role,
            place: ordinal,
            state: 'waiting' as const,
          })),
        )
        .execute();
      const expiredIds = trx
        .selectFrom('rollout')
        .select('id')
        .where('id', '<=', id - MAX_RETAINED_ROLLOUTS)
        .where('state', '<>', 'running');
      await trx.deleteFrom('rollout_turn').where('rollout', 'in', expiredIds).execute();
      await trx.deleteFrom('rollout').where('id', 'in', expiredIds).execute();
      return id;
    });
  }

  /** Changes nothing if the stored state differs from `step.state`. */
  async setStepState(
    leader: string,
    { id, steps }: Rollout,
    step: RolloutStep,
    state: RolloutStep['state'],
    error?: string,
  ): Promise<void> {
    const waiting = steps.filter((other) => other.state === 'waiting').length;
    await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('rollout_turn')
        .set({ state, outcome: error === undefined ? null : JSON.stringify({ error }) })
        .$if(state === 'asked', (query) => query.set({ place: steps.indexOf(step) - waiting * steps.length }))
        .where('rollout', '=', id)
        .where('node', '=', step.node)
        .where('state', '=', step.state)
        .execute(),
    );
  }

  async end(leader: string, id: number, error: string | null): Promise<void> {
    await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('rollout')
        .set({ state: error === null ? 'done' : 'failed', error, ended_at: this.#database.now })
        .where('id', '=', id)
        .execute(),
    );
  }

  /** Claims the steps requested of `node`. Resolves with the ids of all rollouts that `incarnation` is executing. */
  async claimRolloutSteps(node: string, incarnation: string): Promise<number[]> {
    const rows = await this.#database.sql
      .updateTable('rollout_turn')
      .set({ state: 'running', incarnation })
      .where('node', '=', node)
      .where(IS_ROLLOUT_STEP_ACTIVE)
      .where((row) => row.or([row('incarnation', 'is', null), row('incarnation', '=', incarnation)]))
      .returning('rollout')
      .execute();
    return rows.map(({ rollout }) => rollout);
  }

  async reportStepOutcome(id: number, node: string, outcome: RolloutStepOutcome): Promise<void> {
    await this.#database.sql
      .updateTable('rollout_turn')
      .set({ state: outcome.error === undefined ? 'done' : 'failed', outcome: JSON.stringify(outcome) })
      .where('rollout', '=', id)
      .where('node', '=', node)
      .where('state', '=', 'running')
      .execute();
  }
}
