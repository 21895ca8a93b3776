export * from './definition.js';
export * from './errors.js';
export * from './job.js';
export * from './nearest.js';
export * from './payload.js';
