import { join } from 'node:path';
import { AuditLog } from './access/audit.ts';
import { LoginThrottle } from './access/login-throttle.ts';
import { SessionStore } from './access/sessions.ts';
import { TokenStore } from './access/tokens.ts';
import { UserStore } from './access/users.ts';
import { CounterStore } from './counters/counter-store.ts';
import { EventStore } from './cluster/events.ts';
import { ClusterSecretStore } from './access/cluster-secret.ts';
import { ClusterMetadataStore } from './cluster/metadata.ts';
import { LeaseStore } from './cluster/lease.ts';
import { NodeStore } from './cluster/nodes.ts';
import { RolloutStore } from './rollouts/rollout-store.ts';
import { UsageStore } from './cluster/usage.ts';
import type { Database } from './database/database.ts';
import { openSqlite } from './database/sqlite.ts';
import { DefinitionStore } from './definitions/definition-store.ts';
import { ActivityStore } from './history/activity.ts';
import { JobHistory } from './history/job-history.ts';
import { AcknowledgementStore } from './jobs/acknowledgements.ts';
import { DuplicateStore } from './deduplication/duplicate-store.ts';
import { BlockingStore } from './blocking/blocking-store.ts';
import { JobStore } from './jobs/job-store.ts';
import { ReceiptStore } from './jobs/receipts.ts';
import { UnresolvedStore } from './input-routing/unresolved-store.ts';
import { migrate } from './migrations/migrate.ts';
import { BulkStore } from './bulk/bulk-store.ts';
import { FailureStore } from './jobs/failures.ts';
import { IncidentStore } from './alerts/incident-store.ts';
import { ReplayStore } from './jobs/replays.ts';
import { type Blobs, createFileBlobs, createRowBlobs } from './payloads/blobs.ts';
import { PayloadStore } from './payloads/payload-store.ts';
import { StateStore } from './state/state-store.ts';
import { OrderingStore } from './ordering/ordering-store.ts';
import { MessageStore } from './waits/message-store.ts';
import { WaitStore } from './waits/wait-store.ts';
import { RetentionReader } from './retention/retention-reader.ts';
import { RetentionWriter } from './retention/retention-writer.ts';

export interface StoreOptions {
  /** A `postgres://` URL, or the path of an SQLite file. */
  database: string;
  /** The data directory. With SQLite, large payloads are stored under it. */
  data: string;
  /** A worker opens only two connections. */
  role: 'controller' | 'worker';
}

export function isPostgresUrl(database: string): boolean {
  return /^postgres(ql)?:\/\//.test(database);
}

/** The cluster's database, with one store per feature. */
export class Store {
  readonly metadata: ClusterMetadataStore;
  readonly clusterSecret: ClusterSecretStore;
  readonly lease: LeaseStore;
  readonly nodes: NodeStore;
  readonly counters: CounterStore;
  readonly events: EventStore;
  readonly rollouts: RolloutStore;
  readonly definitions: DefinitionStore;
  readonly jobs: JobStore;
  readonly blocking: BlockingStore;
  readonly acknowledgements: AcknowledgementStore;
  readonly duplicates: DuplicateStore;
  readonly unresolved: UnresolvedStore;
  readonly usage: UsageStore;
  readonly state: StateStore;
  readonly ordering: OrderingStore;
  readonly waits: WaitStore;
  readonly messages: MessageStore;
  readonly receipts: ReceiptStore;
  readonly payloads: PayloadStore;
  readonly users: UserStore;
  readonly tokens: TokenStore;
  readonly sessions: SessionStore;
  readonly logins: LoginThrottle;
  readonly audit: AuditLog;
  readonly history: JobHistory;
  readonly activity: ActivityStore;
  readonly failures: FailureStore;
  readonly replays: ReplayStore;
  readonly incidents: IncidentStore;
  readonly bulk: BulkStore;
  readonly retentionReader: RetentionReader;
  readonly retentionWriter: RetentionWriter;
  readonly database: Database;

  constructor(database: Database, blobs: Blobs) {
    this.database = database;
    this.metadata = new ClusterMetadataStore(database);
    this.clusterSecret = new ClusterSecretStore(database);
    this.lease = new LeaseStore(database);
    this.nodes = new NodeStore(database);
    this.counters = new CounterStore(database);
    this.events = new EventStore(database);
    this.rollouts = new RolloutStore(database);
    this.definitions = new DefinitionStore(database);
    this.jobs = new JobStore(database);
    this.blocking = new BlockingStore(database);
    this.acknowledgements = new AcknowledgementStore(database);
    this.duplicates = new DuplicateStore(database);
    this.unresolved = new UnresolvedStore(database);
    this.usage = new UsageStore(database);
    this.state = new StateStore(database);
    this.ordering = new OrderingStore(database);
    this.waits = new WaitStore(database);
    this.messages = new MessageStore(database);
    this.receipts = new ReceiptStore(database);
    this.payloads = new PayloadStore(database, blobs);
    this.users = new UserStore(database);
    this.tokens = new TokenStore(database);
    this.sessions = new SessionStore(database);
    this.logins = new LoginThrottle(database);
    this.audit = new AuditLog(database);
    this.history = new JobHistory(database);
    this.activity = new ActivityStore(database);
    this.failures = new FailureStore(database);
    this.replays = new ReplayStore(database);
    this.incidents = new IncidentStore(database);
    this.bulk = new BulkStore(database);
    this.retentionReader = new RetentionReader(database);
    this.retentionWriter = new RetentionWriter(database);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}

/** Connects without running migrations. */
export async function connectDatabase({ database, role }: Omit<StoreOptions, 'data'>): Promise<Database> {
  const connections = role === 'worker' ? { writers: 2, readers: 0 } : { writers: 6, readers: 4 };
  return isPostgresUrl(database)
    ? (await import('./database/postgres.ts')).openPostgres(database, connections)
    : openSqlite(database);
}

export function getPayloadDirectory(data: string): string {
  return join(data, 'payloads');
}

export function createStore(database: Database, data: string): Store {
  return new Store(
    database,
    database.dialect === 'sqlite' ? createFileBlobs(getPayloadDirectory(data)) : createRowBlobs(database),
  );
}

/** Opens the database and brings its schema up to date. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const database = await connectDatabase(options);
  try {
    await migrate(database);
  } catch (error) {
    await database.close();
    throw error;
  }
  return createStore(database, options.data);
}
