import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const resolvePath = (file) => fileURLToPath(new URL(file, import.meta.url));

function simulate(options, mutation = '') {
  const preloads = ['--import', new URL('../support/mutation.mjs', import.meta.url).href];
  const env = { ...process.env, MUTATION: mutation };
  return new Promise((resolve) =>
    execFile(
      process.execPath,
      [...preloads, resolvePath('main.ts'), ...options.split(' ')],
      { env },
      (error, out, errors) => resolve({ code: error?.code ?? 0, output: out + errors }),
    ),
  );
}

const TEST_OPTIONS = { concurrent: true, timeout: 180_000 };

test('every guarantee holds under random faults', TEST_OPTIONS, async () => {
  const { code, output } = await simulate('--from 1 --steps 40000');
  expect(output).toContain('Every guarantee held');
  expect(code).toBe(0);
});

test('a leader is replaced once and in time, also if its successor is slow to start', TEST_OPTIONS, async () => {
  const { code, output } = await simulate('--from 1 --steps 70000 --takeovers');
  expect(output).toContain('Every guarantee held');
  expect(code).toBe(0);
});

test('without the epoch check, a replaced leader is caught writing', TEST_OPTIONS, async () => {
  const { code, output } = await simulate('--from 1 --steps 500000', 'epoch');
  expect(output).toMatch(/guarantee 4: the leader of epoch-\d+ wrote in epoch/);
  expect(code).toBe(1);
});

test(
  'without the staging record, a file is caught arriving twice, and its seed replays that',
  TEST_OPTIONS,
  async () => {
    const found = await simulate('--from 1 --steps 500000', 'staging');
    const [failure, seed] = /^seed (\d+):.*\nError: guarantee 3: .* was delivered twice$/m.exec(found.output) ?? [];
    expect(found.output).toContain(`npm run test:simulation -- --seed ${seed}`);
    expect((await simulate(`--seed ${seed}`, 'staging')).output).toContain(failure);
  },
);
