export { TokenAuthenticator, bootstrapAdmin } from './security/token-authenticator.ts';
export { readLocalAccess, writeLocalAccess } from './security/local-access.ts';
export { type AddressMatcher, createAddressMatcher } from './security/address-ranges.ts';
export { InterruptibleTimer } from './interruptible-timer.ts';
export {
  configureTimeouts,
  parseBearerToken,
  formatHostPort,
  listen,
  RequestTracker,
  sendProblem,
} from './http/server.ts';
export { AllowList } from './membership/allow-list.ts';
export { startDiscoveryResponder } from './membership/discovery.ts';
export { handleJoinRequest, JOIN_PATH } from './membership/join-config.ts';
export { resolveSettings } from './membership/resolve-settings.ts';
export { LeaderConnection } from './membership/leader-connection.ts';
export { type Log, ErrorState } from './log.ts';
export { Node, type RunningNode } from './node.ts';
export { readOrCreateFilesMarker } from './persistent-token.ts';
export * from './supervisor/index.ts';
export { getHostname, isConnectionRefused } from './membership/probe.ts';
export { readStorageSettings, readSettings, getSettingsError, type Settings } from './config/settings.ts';
export { readSmallBody, streamBody } from './http/request-body.ts';
export {
  createStorageConfig,
  assertExclusiveDataDirectory,
  findRetiringSecretSource,
  findClusterSecret,
  getSecretError,
} from './backup/storage-config.ts';
export { describeDatabase } from './open-database.ts';
export { resolveGroupPermissions } from './security/group-roles.ts';
export { assertSameSubmission } from './jobs/idempotency.ts';
export { ReportEntry, type ReportResult } from './jobs/report-entry.ts';
export { sendWhileAuthorized } from './http/send-payload.ts';
