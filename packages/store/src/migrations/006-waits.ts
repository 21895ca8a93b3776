import type { Migration } from './migration.ts';

export const waits: Migration = ({ int, bytes, name, serial, byKey }) => [
  `create table scope (
    root ${int} not null, id ${name} not null, open ${int} not null, succeeded ${int} not null, failed ${int} not null,
    cancelled ${int} not null, changes ${int} not null, primary key (root, id)) ${byKey}`,
  `create index scope_ended on scope (root) where open = 0 and changes > 0`,
  `create table turn (
    place ${serial}, seq ${int} not null unique, root ${int} not null, not_before ${int} not null,
    profile ${name} not null, line ${name}, key text, state text not null default 'waits')`,
  `create index turn_unkeyed on turn (profile, place) where line is null`,
  `create index turn_by_line on turn (line, place) where line is not null`,
  // The last guard against two jobs that hold one key.
  `create unique index turn_holder on turn (line) where state <> 'waits'`,
  `create index turn_by_state on turn (state, place) where state <> 'waits'`,
  `create table wait (
    n ${serial}, root ${int} not null, created_at ${int} not null, due_at ${int}, check_at ${int}, escalated_at ${int},
    ended_at ${int}, id ${name} not null, kind text not null, status text not null, profile ${name} not null, next text,
    prefer text not null, match ${name}, assignee text, role text, ended_by text, scopes text, info text,
    terms text not null, result ${bytes}, data ${bytes} not null)`,
  `create unique index wait_by_chain on wait (root, id)`,
  `create index wait_by_status on wait (kind, status, n)`,
  `create index wait_by_time on wait (check_at) where check_at is not null`,
  `create index wait_by_match on wait (match, n) where match is not null and status = 'open'`,
  `create table message (
    n ${serial}, created_at ${int} not null, expires_at ${int} not null, check_at ${int} not null,
    match ${name} not null, key text not null, sender text not null, body ${bytes} not null)`,
  `create index message_by_time on message (check_at)`,
  `create index message_by_match on message (match, n)`,
];
