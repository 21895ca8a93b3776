import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('../../..', import.meta.url));

test('the example profiles pass their own tests', async () => {
  const command = ['packages/cli/bin/yardmaster.js', 'test', 'conf/profiles'];
  const { stdout } = await promisify(execFile)(process.execPath, command, { cwd: root });
  expect(stdout).toMatch(/^[1-9]\d* passed, 0 failed$/m);
});
