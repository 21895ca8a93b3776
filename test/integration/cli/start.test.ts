import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { DATABASES, SECRET, TOKEN } from '../../support/cluster.ts';
import { createEnvironment, PROGRAM } from '../../support/node-process.ts';
import { createDatabase } from '../../support/postgres.ts';
import { createTempDirectory } from '../../support/servers.ts';
import { waitUntil, LONG_LEASE_SETTINGS } from '../../support/shared-cluster.ts';

test.each(DATABASES)('start on %s runs a cluster, restarts a killed worker, and stops on SIGINT', async (kind) => {
  const directory = createTempDirectory();
  const shared = kind === 'postgres' && { database: await createDatabase(process.env.TEST_POSTGRES), secret: SECRET };
  const env = createEnvironment({ ...shared, ...LONG_LEASE_SETTINGS, httpPort: 0, messagePort: 0, adminToken: TOKEN });
  const command = spawn(process.execPath, [PROGRAM, 'start'], { env, cwd: directory.path, detached: true });
  const closed = once(command, 'close');
  onTestFinished(async () => {
    if (command.exitCode === null) process.kill(-command.pid!, 'SIGKILL');
    await closed;
    directory.remove();
  });
  let output = '';
  for (const stream of [command.stdout, command.stderr]) stream.on('data', (text) => (output += text));
  const waitForOutput = async (pattern) =>
    pattern.exec(
      await waitUntil(
        () => output,
        (text) => expect(text).toMatch(pattern),
      ),
    );

  const [, url] = await waitForOutput(/Control Center +(\S+)[^]*admin \/ \S+[^]*Ctrl-C stops it/);
  const getNodeStates = async () => {
    const { items } = await (await fetch(`${url}/api/nodes`, { headers: { authorization: `Bearer ${TOKEN}` } })).json();
    return items.map(({ role, state, ready }) => `${role} ${state} ${ready}`).sort();
  };
  const whole = ['controller active true', 'worker active true', 'worker active true'];
  expect(await getNodeStates()).toEqual(whole);

  const [, pid, address] = await waitForOutput(/"pid":(\d+).*the worker serves ([^"]+)/);
  process.kill(Number(pid), 'SIGKILL');
  await waitForOutput(new RegExp(`starting it again[^]*the worker serves ${address}`));
  expect(await getNodeStates()).toEqual(whole);

  process.kill(-command.pid!, 'SIGINT');
  expect(await closed).toEqual([0, null]);
  expect(output.match(/"event":"left"/g)).toHaveLength(3);
  expect(() => process.kill(-command.pid!, 0)).toThrow('ESRCH');
});
