// Loads no schema at run time. The controller imports those from `@yardmaster/api/contracts`.
export * from './client.ts';
export type * from './contracts.ts';
