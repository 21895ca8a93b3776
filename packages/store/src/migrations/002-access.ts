import type { Migration } from './migration.ts';

export const access: Migration = ({ int, name, serial, byKey }) => [
  `create table account (
    name ${name} primary key, password text not null, role text not null, profiles text not null,
    created_at ${int} not null, last_login_at ${int}) ${byKey}`,
  `create table token (
    hash ${name} primary key, name ${name} not null unique, role text not null, profiles text not null,
    author text not null, created_at ${int} not null, expires_at ${int}) ${byKey}`,
  `create table session (hash ${name} primary key, account ${name} not null, expires_at ${int} not null) ${byKey}`,
  `create table login_try (
    account ${name} not null, address ${name} not null, count ${int} not null, expires_at ${int} not null,
    primary key (account, address)) ${byKey}`,
  `create table audit (
    id ${serial}, at ${int} not null, actor ${name} not null, topic ${name} not null, action ${name} not null,
    subject ${name} not null, detail text, address text)`,
  ...['actor', 'topic', 'action', 'subject'].map(
    (column) => `create index audit_by_${column} on audit (${column}, id)`,
  ),
];
