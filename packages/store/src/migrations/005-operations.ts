import type { Migration } from './migration.ts';

// A job that succeeds and has no business key writes to none of these.
export const operations: Migration = ({ int, name, serial, byKey }) => [
  `create table job_key (
    folded ${name} not null, seq ${int} not null, name ${name} not null, value text not null,
    primary key (folded, seq, name)) ${byKey}`,
  `create index job_key_by_job on job_key (seq)`,
  `create table failure (
    seq ${int} primary key, root ${int} not null, profile ${name} not null, at ${int} not null,
    resolved_at ${int}, resolved_by text, note text)`,
  `create index failure_unresolved on failure (profile, at) where resolved_at is null`,
  `insert into failure (seq, root, profile, at)
    select job.seq, coalesce(root, job.seq), profile, ended_at from outcome join job on job.seq = outcome.seq
    where status <> 'succeeded' and status = 'failed'`,
  `create table spent_claim (
    profile ${name} not null, seq ${int} not null, created_at ${int} not null, primary key (profile, seq)) ${byKey}`,
  `create table watch (rule ${name} primary key, memory text not null) ${byKey}`,
  `create table incident (
    id ${serial}, rule ${name} not null, watcher ${name} not null, kind text not null, subject text not null,
    message text not null, facts text not null, opened_at ${int} not null, closed_at ${int},
    alert_job ${int}, recovery_job ${int}, owes ${int} not null)`,
  `create unique index incident_open on incident (rule, subject) where closed_at is null`,
  `create index incident_owing on incident (id) where owes = 1`,
  `create table bulk (id ${name} primary key, started_at ${int} not null, running ${int} not null, state text not null)`,
];
