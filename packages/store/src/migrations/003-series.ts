import type { Migration } from './migration.ts';

export const series: Migration = ({ int, byKey }) => [
  `create table series (
    step ${int} not null, at ${int} not null, succeeded ${int} not null, failed ${int} not null, ended ${int} not null,
    run_ms ${int} not null, backlog ${int} not null, latencies text not null, primary key (step, at)) ${byKey}`,
];
