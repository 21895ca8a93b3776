export * from './conversion/conversion.ts';
export { type Parsed, parseYaml, type Problem } from './definitions/parse-yaml.ts';
export {
  type AgentSpec,
  listDeferredProfiles,
  type ConnectionSpec,
  definitionName,
  canReply,
  findListeningAgent,
  isProfileResponse,
  type ProfileResponseSpec,
  getResponseIds,
  type ResponseSpec,
} from './definitions/connector-options.ts';
export { parseConnection, parseProfile } from './definitions/parse-profile.ts';
export type { ProfileSpec } from './definitions/profile-schema.ts';
export { readChildren } from './conversion/children.ts';
export { compileProfile } from './conversion/compile-profile.ts';
export { resolveAgentOptions, resolveConnectionOptions } from './conversion/options.ts';
export { parseCharset } from './conversion/pipeline.ts';
export { readRecords } from './conversion/record-spool.ts';
export { CatalogBuilder, checkDefinition, createJsonSchema } from './definitions/kinds.ts';
export { previewProfile } from './authoring/preview.ts';
export { proposeProfile } from './authoring/propose.ts';
export { type LocalResult, runLocally } from './authoring/run-locally.ts';
export { runTests, type TestResult } from './authoring/run-tests.ts';
export { AgentSupervisor } from './agents/agent-supervisor.ts';
export { AuthoringThread } from './threads/authoring-thread.ts';
export { createHelperFactory } from './threads/helper-threads.ts';
export {
  type Catalog,
  isOrdered,
  isPartDisabled,
  type LoadedProfile,
  loadProfile,
  DEFAULT_POLICY,
} from './definitions/catalog.ts';
export { OutputFormat } from './conversion/output-format.ts';
export type { ProfileVersions } from './delivery/resumption.ts';
export {
  listDisabledResponseIds,
  listSwitchVersions,
  parseVersionedId,
  renameSwitches,
} from './delivery/switch-ids.ts';
export { decodeProgress, wasTransmitted } from './delivery/progress.ts';
export { recordFallbackReport } from './delivery/fallback-report.ts';
export { redactText, registerSecrets } from '@yardmaster/formats';
export { type JobReporter, type JobRun, JobRunner } from './job-runner.ts';
export { assertValueCount, loadIconv, isKnownCharset, XmlDecoder } from '@yardmaster/formats';
export { createErrorHandlerJob } from './delivery/on-error.ts';
export type { CircuitBreakerCache } from './delivery/circuit-breaker-cache.ts';
export { DELAY_HINT, getDelayMs, parseDelay } from './definitions/delay.ts';
export { applyChange, validateStateKey, normalizeStateJson, filterExpired } from '@yardmaster/profile';
export type { WatchRule } from './definitions/operations-schema.ts';
export { loadPlugins, type Plugin } from './plugins/load-plugins.ts';
export { validateJsonBody, toDisplayJson } from './authoring/form-result.ts';
export { readsExternalData, writesControlNumbers } from './definitions/capabilities.ts';
export { findFormat } from './definitions/format-options.ts';
export { isCommand } from '@yardmaster/profile';
export { runCommand } from './threads/command-thread.ts';
export { findAgentConflict, getEndpointKey, addSharedSources } from './input-routing/shared-sources.ts';
export { getSharedSourceName } from './definitions/source-name.ts';
export { createOrderingKeyThread } from './threads/ordering-key-thread.ts';
export { getMaxControlNumber, isCounterName, wrapControlNumber } from '@yardmaster/formats';
