import { availableParallelism } from 'node:os';
import { defineConfig, type TestUserConfig } from 'vitest/config';

const MINUTE_MS = 60_000;

/** `npm test` runs the project `default`, and `npm run test:NAME` each other one. */
function defineSuite(name: string, include: string[], options: TestUserConfig = {}) {
  const test = {
    name,
    include,
    globalSetup: ['test/support/global-setup.ts'],
    // The cluster suites mostly wait, so even two cores run two files at once.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    // Generous, since a timeout only ends a test that would otherwise hang.
    testTimeout: 3 * MINUTE_MS,
    hookTimeout: 3 * MINUTE_MS,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  };
  return { extends: false as const, test: { ...test, ...options } };
}

/** For suites that install and build everything, and need no PostgreSQL server. */
const BUILDING = { globalSetup: [], testTimeout: 20 * MINUTE_MS, hookTimeout: 20 * MINUTE_MS };

export default defineConfig({
  test: {
    projects: [
      defineSuite('default', ['packages/*/src/**/*.test.{ts,tsx}', 'test/{integration,simulation}/**/*.test.ts'], {
        exclude: ['**/*.slow.test.ts'],
        testTimeout: MINUTE_MS,
      }),
      defineSuite('workflows', ['test/integration/**/*.slow.test.ts']),
      defineSuite('availability', ['test/system/availability/**/*.test.ts']),
      defineSuite('production', ['test/system/production/**/*.test.ts']),
      defineSuite('connectors', ['test/system/connectors/**/*.test.ts'], { globalSetup: [] }),
      defineSuite('browser', ['test/system/browser/**/*.test.ts'], {
        globalSetup: ['test/system/browser/chromium.ts'],
        testTimeout: 7 * MINUTE_MS,
      }),
      // The heap that a job thread has by default.
      defineSuite('limits', ['test/system/{limits,soak}/**/*.test.ts'], { execArgv: ['--max-old-space-size=512'] }),
      defineSuite('deployment', ['test/system/deployment/*.test.ts'], BUILDING),
      defineSuite('install', ['test/system/install/*.test.ts'], BUILDING),
    ],
  },
});
