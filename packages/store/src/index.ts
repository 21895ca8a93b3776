export type { AuditEntry } from './access/audit.ts';
export { generatePassword } from './access/credentials.ts';
export type { Token } from './access/tokens.ts';
export type { User } from './access/users.ts';
export { createControlNumberAllocator } from './counters/control-numbers.ts';
export type { ClusterEvent } from './cluster/events.ts';
export type { Lease } from './cluster/lease.ts';
export type { Member, NodeIdentity, NodeStatus, HeartbeatResult } from './cluster/nodes.ts';
export type { Rollout, RolloutPlan, RolloutStep, RolloutStepOutcome } from './rollouts/tables.ts';
export { getLeaderWriterId } from './cluster/fencing.ts';
export { RowRejectedError, FencedError } from './database/database.ts';
export type {
  ChangeAudit,
  ChangeResult,
  DefinitionChange,
  DefinitionVersion,
  MoveSwitches,
  StoredDefinition,
} from './definitions/definition-store.ts';
export type { FailureCounts, SeriesRow } from './history/activity.ts';
export type { JobQuery, RunningJobs } from './history/conditions.ts';
export type { AttemptRow, JobRow } from './history/job-history.ts';
export { inspectDatabase, type Inspection, type PostgresState } from './cluster/inspection.ts';
export { hashIdempotencyKey } from './jobs/unique-keys.ts';
export type { Commit, AttemptResult } from './jobs/commit.ts';
export type { StoredJob } from './jobs/job-store.ts';
export type { NewJob, OpenJob } from './jobs/open-job.ts';
export { GroupCommitter, type CommitEntry, type WriteCommit } from './jobs/group-committer.ts';
export { NewerSchemaError } from './migrations/migrate.ts';
export { isPostgresUrl, openStore, type Store } from './store.ts';
export { SequenceAllocator } from './jobs/sequence-allocator.ts';
export { type StateRow, StateStore } from './state/state-store.ts';
export type { Incident, AlertChanges } from './alerts/incident-store.ts';
export { addReplay, resolveFailure, type ReplayRecord, type UnsettledDescendant } from './jobs/replays.ts';
export { type Blobs, syncDirectory } from './payloads/blobs.ts';
export type { PendingWork } from './jobs/commit-rows.ts';
export { hashOrderingKey, type AcquiredKey, type UnkeyedJob } from './ordering/ordering-store.ts';
export type { ScheduledCheck, Message } from './waits/message-store.ts';
export {
  deleteMessage,
  endWait,
  createSuccessorJob,
  deferMessageCheck,
  updateWait,
  sendMessage,
  type Wait,
} from './waits/wait-transitions.ts';
export type { CompletedScope, UnsuccessfulJob } from './waits/wait-store.ts';
export {
  deleteOrderingEntry,
  assignOrderingKey,
  setOrderingState,
  acknowledgeScopeCompletion,
} from './ordering/ordering-transitions.ts';
export { getScopeOwner } from './waits/scope-counts.ts';
export type { ChainPart } from './retention/retention-reader.ts';
export { REMOVED_JOBS_WRITER } from './retention/retention-writer.ts';
export type { SearchResult } from './history/search.ts';
export type { BackupHeader } from './backup/archive.ts';
export type { StorageConfig, ProgressCallback } from './backup/storage-config.ts';
export { inspectBackup } from './backup/inspect.ts';
export { restoreBackup, type RestoreResult } from './backup/restore.ts';
export { takeBackup, type BackupResult } from './backup/take-backup.ts';
export type { SecretState } from './access/cluster-secret.ts';
