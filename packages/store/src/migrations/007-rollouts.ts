import type { Migration } from './migration.ts';

export const rollouts: Migration = ({ int, name, serial }) => [
  `create table rollout (
    id ${serial}, command text, version ${int} not null, args text not null, one_by_one ${int} not null,
    timeout_ms ${int} not null, author text not null, state text not null, error text,
    started_at ${int} not null, ended_at ${int})`,
  `create table rollout_turn (
    rollout ${int} not null, node ${name} not null, role text not null, place ${int} not null, state text not null,
    incarnation text, outcome text, primary key (rollout, node))`,
  `create index rollout_turn_under_way on rollout_turn (node) where state in ('asked', 'running')`,
];
