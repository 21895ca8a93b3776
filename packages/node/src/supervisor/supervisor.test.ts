import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { EXIT_REFUSED, EXIT_RESTART, Supervisor } from './supervisor.ts';

const START = "process.send({ ports: { httpPort: '4711' } }, () => ";
const RUN = `${START} {})`;

/** Supervises a fake node, which runs the next of `scripts` on each start. */
function startSupervisor(...scripts) {
  const directory = mkdtempSync(join(tmpdir(), 'yardmaster-'));
  const [entry, log] = [join(directory, 'node.cjs'), join(directory, 'starts')];
  const consoleError = vi.spyOn(console, 'error').mockImplementation(() => {});
  writeFileSync(log, '');
  writeFileSync(
    entry,
    `const fs = require('node:fs');
    process.on('message', ({ stop, flags }) => {
      if (stop) process.exit(0);
      const life = fs.readFileSync(${JSON.stringify(log)}, 'utf8').split(' ').length - 1;
      fs.appendFileSync(${JSON.stringify(log)}, flags.httpPort + ' ');
      [${scripts.map((script) => `() => ${script}`).join()}][life]();
    });`,
  );
  const supervisor = new Supervisor(pathToFileURL(entry), { role: 'worker', flags: { httpPort: '0' } });
  onTestFinished(async () => {
    supervisor.stop('alone');
    await supervisor.ended;
    consoleError.mockRestore();
    rmSync(directory, { recursive: true });
  });
  return { supervisor, complaints: consoleError, readPorts: () => readFileSync(log, 'utf8').trim() };
}

test('a node that is killed, crashes or asks for it starts again on the same port, until it is stopped', async () => {
  const {
    supervisor,
    complaints: consoleError,
    readPorts,
  } = startSupervisor(
    `${START} process.kill(process.pid, 'SIGKILL'))`,
    `${START} process.exit(1))`,
    `${START} process.exit(${EXIT_RESTART}))`,
    RUN,
  );
  await expect.poll(readPorts).toBe('0 4711 4711 4711');
  supervisor.stop('alone');
  expect(await supervisor.ended).toBe(0);
  expect(consoleError).toHaveBeenCalledTimes(2);
});

test.each([
  ['is refused after it has run', `${START} process.exit(${EXIT_REFUSED}))`],
  ['fails before it has ever run', 'process.exit(1)'],
])('a node that %s is not started again', async (_, script) => {
  const { supervisor, readPorts } = startSupervisor(script, RUN);
  expect([await supervisor.ended, readPorts()]).toEqual([1, '0']);
});

test('a stop request before the node has started is not lost', async () => {
  const { supervisor } = startSupervisor('{}');
  supervisor.stop('together');
  expect([await supervisor.ended, await supervisor.started]).toEqual([0, undefined]);
});
