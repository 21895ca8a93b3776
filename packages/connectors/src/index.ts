export * from './connector.js';
export * from './connectors.js';
export * from './duration.js';
export { type HttpAgentOptions, httpAgentOptions } from './http/agent-options.js';
export { escapeHeader, headerBytes } from './http/headers.js';
export { verifySignature } from './http/signature.js';
export { fileAgent, listenForFiles } from './file/agent.js';
export { connectorSteps } from './steps.js';
export { calendarOf, interval, pause, scheduleOptions } from './schedule.js';
