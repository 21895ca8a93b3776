// The supervisor's imports. A separate entry point keeps the supervisor process small.
export * from '../config/setting-specs.ts';
export * from './supervisor.ts';
export { readLocalAccess } from '../security/local-access.ts';
