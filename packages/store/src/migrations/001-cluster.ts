import type { Migration } from './migration.ts';

// Each index on `job` or `outcome` is paid for by every job, unless it is partial.
export const cluster: Migration = ({ postgres, int, bytes, name, serial, byKey }) => [
  `create table fact (name ${name} primary key, value text not null) ${byKey}`,
  `create table counter (name ${name} primary key, value ${int} not null) ${byKey}`,
  `insert into counter (name, value) values ('job', 0), ('revision', 0)`,
  `create table counter_use (
    root ${int} not null, job ${name} not null, counter ${name} not null, ordinal ${int} not null, value ${int} not null,
    primary key (root, job, counter, ordinal)) ${byKey}`,
  `create table lease (id ${int} primary key, epoch ${int} not null, holder text, expires_at ${int} not null)`,
  `insert into lease (id, epoch, expires_at) values (1, 0, 0)`,
  `create table writer (id ${name} primary key, serial ${int} not null) ${byKey}`,
  `create table node (
    name ${name} primary key, incarnation text not null, role text not null, state text not null,
    drain ${int} not null, ready ${int} not null, linked ${int} not null,
    machine text not null, url text not null, message_address text, labels text not null, priority ${int} not null,
    version text not null, revision ${int} not null, problem text,
    started_at ${int} not null, heartbeat_at ${int} not null, expires_at ${int} not null)`,
  `create table event (id ${serial}, at ${int} not null, node text not null, kind text not null, message text not null)`,
  `create table definition (
    kind ${name} not null, name ${name} not null, version ${int} not null, enabled ${int} not null, deleted ${int} not null,
    revision ${int} not null, primary key (kind, name)) ${byKey}`,
  `create table definition_version (
    kind ${name} not null, name ${name} not null, version ${int} not null, source text not null, author text not null,
    created_at ${int} not null, primary key (kind, name, version))`,
  `create table job (
    seq ${int} primary key, root ${int}, created_at ${int} not null, child_id ${name}, profile ${name} not null,
    info text, input_ref text, input ${bytes})`,
  `create index job_by_profile on job (profile${postgres ? ', seq' : ''})`,
  `create unique index job_by_chain on job (root, child_id) where root is not null`,
  `create table outcome (
    seq ${int} primary key, version ${int}, attempts ${int} not null, started_at ${int}, ended_at ${int} not null,
    status text not null, node text, error text, detail text, output_ref text, output ${bytes})`,
  `create index outcome_unsuccessful on outcome (status, seq) where status <> 'succeeded'`,
  `create table attempt (
    seq ${int} not null, version ${int}, started_at ${int}, ended_at ${int} not null, node text, error text, detail text)`,
  `create index attempt_by_job on attempt (seq)`,
  `create table pending (
    seq ${int} primary key, due_at ${int}, position ${int}, attempts ${int} not null, losses ${int} not null,
    profile ${name} not null, state text not null, owner ${name}, prefer text)`,
  `create index pending_by_time on pending (due_at, seq) where due_at is not null`,
  `create index pending_by_position on pending (profile, position) where position is not null`,
  `create index pending_by_owner on pending (owner) where owner is not null`,
  `create table checkpoint (seq ${int} primary key, step ${int} not null, binding ${int} not null, state ${bytes} not null)`,
  `create table claim (hash ${name} primary key, seq ${int} not null, lasting ${int} not null) ${byKey}`,
  `create index claim_by_job on claim (seq)`,
  `create table lane (profile ${name} primary key, watermark ${int} not null) ${byKey}`,
  `create table receipt (
    session ${name} not null, n ${int} not null, count ${int} not null, seq ${int} not null, created_at ${int} not null,
    primary key (session, n)) ${byKey}`,
  `create table agent_cursor (profile ${name} primary key, value text not null)`,
  `create table tally (
    profile ${name} not null, writer ${name} not null, open ${int} not null, waiting ${int} not null,
    succeeded ${int} not null, failed ${int} not null, cancelled ${int} not null, run_ms ${int} not null,
    primary key (profile, writer)) ${byKey}`,
  `create table payload (
    id ${name} primary key, root ${int}, created_at ${int} not null, size ${int}, place text) ${byKey}`,
  `create table payload_hold (id ${name} primary key, expires_at ${int} not null) ${byKey}`,
  `create index payload_by_chain on payload (root)`,
  `create table payload_chunk (id ${name} not null, n ${int} not null, bytes ${bytes} not null, primary key (id, n))`,
  // The default compression would cost more time than writing the bytes does.
  ...(postgres
    ? [
        'alter table job alter input set storage external',
        'alter table outcome alter output set storage external',
        'alter table checkpoint alter state set storage external',
        'alter table payload_chunk alter bytes set storage external',
        // LZ4 costs less than it saves. A server before version 14, or built without it, refuses this.
        `do $$ begin
          execute 'alter table job alter input set compression lz4, alter input set storage extended';
          execute 'alter table outcome alter output set compression lz4, alter output set storage extended';
          execute 'alter table checkpoint alter state set compression lz4, alter state set storage extended';
          execute 'alter table payload_chunk alter bytes set compression lz4, alter bytes set storage extended';
        exception when syntax_error or feature_not_supported then null; end $$`,
      ]
    : []),
];
