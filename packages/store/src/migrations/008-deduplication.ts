import type { Migration } from './migration.ts';

export const deduplication: Migration = ({ int, name, byKey }) => [
  `create table seen (
    fingerprint ${name} primary key, seq ${int} not null, job text not null, arrived_at ${int} not null,
    expires_at ${int} not null) ${byKey}`,
  `create index seen_by_expiry on seen (expires_at)`,
  `create index seen_by_job on seen (seq)`,
  `create table duplicate (seq ${int} primary key, profile ${name} not null, original text not null)`,
  `create index duplicate_by_profile on duplicate (profile, seq)`,
  `create table pace (profile ${name} primary key, next_start_at ${int} not null) ${byKey}`,
];
