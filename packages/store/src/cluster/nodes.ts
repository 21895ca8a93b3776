import { TERMINAL_NODE_STATES, type NodeRole, type NodeState } from '@yardmaster/protocol';
import { sql, type Selectable } from 'kysely';
import type { Database, Sql } from '../database/database.ts';
import type { NodeTable } from '../database/tables.ts';
import type { Lease } from './lease.ts';
import { IS_ROLLOUT_STEP_ACTIVE } from '../rollouts/rollout-store.ts';
import { runFenced } from './fencing.ts';

export interface NodeIdentity {
  name: string;
  incarnation: string;
  role: NodeRole;
  machine: string;
  url: string;
  messageAddress: string | null;
  labels: string[];
  priority: number;
  version: string;
}

export interface NodeStatus {
  state: NodeState;
  ready: boolean;
  revision: number;
  problem: string | null;
}

export interface Member extends NodeIdentity, NodeStatus {
  drain: boolean;
  linked: boolean;
  startedAt: number;
  heartbeatAt: number;
  expiresAt: number;
}

/** The cluster state that a node reads with each heartbeat. */
export interface HeartbeatResult {
  now: number;
  revision: number;
  drain: boolean;
  /** This node has an active rollout step. */
  hasRolloutStep: boolean;
  lease: Lease;
}

/** Returns the names of the nodes with unexpired leases. */
export async function listRunningNodes({ now }: Database, from: Sql): Promise<string[]> {
  const present = from.selectFrom('node').select('name').where('state', 'not in', TERMINAL_NODE_STATES);
  return (await present.where('expires_at', '>', now).orderBy('name').execute()).map(({ name }) => name);
}

function toMember(row: Selectable<NodeTable>): Member {
  const { message_address, started_at, heartbeat_at, expires_at, ...otherFields } = row;
  return {
    ...otherFields,
    messageAddress: message_address,
    labels: JSON.parse(row.labels) as string[],
    drain: row.drain === 1,
    ready: row.ready === 1,
    linked: row.linked === 1,
    startedAt: started_at,
    heartbeatAt: heartbeat_at,
    expiresAt: expires_at,
  };
}

async function markTerminated(
  trx: Sql,
  incarnation: string,
  state: (typeof TERMINAL_NODE_STATES)[number],
  heartbeatAt?: number,
): Promise<boolean> {
  const row = await trx
    .updateTable('node')
    .set({ state, ready: 0 })
    .where('incarnation', '=', incarnation)
    .where('state', 'not in', TERMINAL_NODE_STATES)
    .$if(heartbeatAt !== undefined, (query) => query.where('heartbeat_at', '=', heartbeatAt!))
    .returning('name')
    .executeTakeFirst();
  if (row) await trx.deleteFrom('writer').where('id', '=', incarnation).execute();
  return row !== undefined;
}

/** Membership: one row per node name, for its latest incarnation. */
export class NodeStore {
  #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async list(): Promise<Member[]> {
    return (await this.#database.sql.selectFrom('node').selectAll().orderBy('name').execute()).map(toMember);
  }

  async find(by: 'name' | 'incarnation', value: string): Promise<Member | undefined> {
    const row = await this.#database.sql.selectFrom('node').selectAll().where(by, '=', value).executeTakeFirst();
    return row && toMember(row);
  }

  async readDatabaseTime(): Promise<number> {
    return (await this.#database.sql.selectNoFrom(this.#database.now.as('now')).executeTakeFirstOrThrow()).now;
  }

  /** Registers `identity` and fences `predecessor`. Resolves false if the row no longer matches `predecessor`. */
  join(identity: NodeIdentity, leaseMs: number, predecessor: Member | undefined): Promise<boolean> {
    const { now } = this.#database;
    const { messageAddress, labels, ...otherFields } = identity;
    const row = {
      ...otherFields,
      message_address: messageAddress,
      labels: JSON.stringify(labels),
      state: 'active',
      ready: 0,
      linked: 0,
      revision: 0,
      problem: null,
      started_at: now,
      heartbeat_at: now,
      expires_at: sql<number>`${now} + ${leaseMs}`,
    } as const;
    return this.#database.sql.transaction().execute(async (trx) => {
      const joined = await trx
        .insertInto('node')
        .values({ ...row, drain: 0 })
        .onConflict((conflict) =>
          conflict
            .column('name')
            .doUpdateSet(row)
            .where('node.incarnation', '=', predecessor?.incarnation ?? '')
            .where('node.heartbeat_at', '=', predecessor?.heartbeatAt ?? 0),
        )
        .returning('name')
        .executeTakeFirst();
      if (!joined) return false;
      if (predecessor) await trx.deleteFrom('writer').where('id', '=', predecessor.incarnation).execute();
      await trx.insertInto('writer').values({ id: identity.incarnation, serial: 0 }).execute();
      return true;
    });
  }

  /** Renews the lease of `incarnation`. Resolves with `undefined` if it has been marked lost or replaced. */
  async sendHeartbeat(
    incarnation: string,
    leaseMs: number,
    { ready, ...status }: NodeStatus,
  ): Promise<HeartbeatResult | undefined> {
    const { now } = this.#database;
    const ownRow = await this.#database.sql
      .updateTable('node')
      .set({ ...status, ready: ready ? 1 : 0, heartbeat_at: now, expires_at: sql`${now} + ${leaseMs}` })
      .where('incarnation', '=', incarnation)
      .where('state', 'not in', TERMINAL_NODE_STATES)
      .returning(['name', 'drain'])
      .executeTakeFirst();
    if (!ownRow) return undefined;
    // Read after the renewal commits, so that any save which considered this node expired is visible.
    const {
      time,
      revision,
      turn: activeRolloutId,
      ...lease
    } = await this.#database.sql
      .selectFrom(['lease', 'counter'])
      .where('counter.name', '=', 'revision')
      .select(['epoch', 'holder', 'expires_at as expiresAt', 'counter.value as revision', now.as('time')])
      .select((query) =>
        query
          .selectFrom('rollout_turn')
          .select('rollout')
          .where('node', '=', ownRow.name)
          .where(IS_ROLLOUT_STEP_ACTIVE)
          .limit(1)
          .as('turn'),
      )
      .executeTakeFirstOrThrow();
    return { now: time, revision, drain: ownRow.drain === 1, hasRolloutStep: activeRolloutId !== null, lease };
  }

  async leave(incarnation: string): Promise<void> {
    await this.#database.sql.transaction().execute((trx) => markTerminated(trx, incarnation, 'left'));
  }

  /** With `heartbeatAt`, changes nothing if the node has sent a heartbeat since. */
  markLost(leader: string, incarnation: string, heartbeatAt?: number): Promise<boolean> {
    return runFenced(this.#database, leader, (trx) => markTerminated(trx, incarnation, 'lost', heartbeatAt));
  }

  /** Resolves with the worker, if it is still a member. */
  async markConnected(leader: string, incarnation: string): Promise<Member | undefined> {
    const row = await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('node')
        .set({ linked: 1 })
        .where('incarnation', '=', incarnation)
        .where('state', 'not in', TERMINAL_NODE_STATES)
        .returningAll()
        .executeTakeFirst(),
    );
    return row && toMember(row);
  }

  async setDrain(leader: string, name: string, drain: boolean): Promise<Member | undefined> {
    const row = await runFenced(this.#database, leader, (trx) =>
      trx
        .updateTable('node')
        .set({ drain: drain ? 1 : 0 })
        .where('name', '=', name)
        .returningAll()
        .executeTakeFirst(),
    );
    return row && toMember(row);
  }

  /** Counts the running nodes that have not yet applied `revision`. */
  async countOutdated(revision: number): Promise<number> {
    const outdated = await this.#database.sql
      .selectFrom('node')
      .select('name')
      .where('state', 'not in', TERMINAL_NODE_STATES)
      .where('revision', '<', revision)
      .where('expires_at', '>', this.#database.now)
      .execute();
    return outdated.length;
  }

  async deleteTerminated(olderThanMs: number): Promise<void> {
    await this.#database.sql
      .deleteFrom('node')
      .where('state', 'in', TERMINAL_NODE_STATES)
      .where('heartbeat_at', '<', sql<number>`${this.#database.now} - ${olderThanMs}`)
      .execute();
  }
}
