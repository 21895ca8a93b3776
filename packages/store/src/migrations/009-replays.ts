import type { Migration } from './migration.ts';

export const replays: Migration = ({ int, name, byKey }) => [
  `create table replay (
    root ${int} not null, seq ${int} not null, replay_seq ${int} not null, created_at ${int} not null,
    response ${int}, replaces ${int} not null, replay_id ${name} not null, primary key (root, seq, replay_seq)) ${byKey}`,
];
