// Times each connector beside its bare library: node test/bench/connectors/run.mjs [--quick] [NAME]
import { parseArgs } from 'node:util';
import { startVitest } from 'vitest/node';

const { values, positionals } = parseArgs({ options: { quick: { type: 'boolean' } }, allowPositionals: true });

// The servers come from the test support code, which needs the test runner.
const vitest = await startVitest('test', [], {
  config: false,
  root: new URL('../../..', import.meta.url).pathname,
  include: ['test/bench/connectors/connectors.bench.ts'],
  testNamePattern: positionals[0],
  env: { QUICK: values.quick ? 'true' : '' },
  watch: false,
  reporters: ['dot'],
  disableConsoleIntercept: true,
  testTimeout: 1_800_000,
  hookTimeout: 180_000,
});
await vitest.close();
