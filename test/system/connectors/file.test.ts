import { afterAll } from 'vitest';
import { fileAgent } from '../../../packages/connectors/src/filesystem/local/agent.ts';
import { fileResponse } from '../../../packages/connectors/src/filesystem/local/response.ts';
import { createTestDirectory, defineFileSystemScenarios } from './support/filesystem-scenarios.ts';
import { createTempDirectory } from '../../support/servers.ts';

const { path: root, remove } = createTempDirectory();
afterAll(remove);

defineFileSystemScenarios({
  agent: fileAgent,
  response: fileResponse,
  local: true,
  open: () => createTestDirectory({ root, options: {} }),
});
