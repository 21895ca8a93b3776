import type { Migration } from './migration.ts';

export const flows: Migration = ({ int, name, byKey }) => [
  `create table switched_off (gate ${name} primary key, author text not null, at ${int} not null) ${byKey}`,
  `create table gated (seq ${int} primary key, gate ${name} not null)`,
  `create index gated_by_gate on gated (gate, seq)`,
  `create table state (
    key ${name} primary key, revision ${int} not null, changed_at ${int} not null, expires_at ${int}, value text)`,
  `create index state_by_revision on state (revision)`,
  `create index state_by_expiry on state (expires_at) where expires_at is not null`,
];
