import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createDirectoryWithFiles, runYardmaster } from '../../support/command.ts';
import { shareCluster } from '../../support/shared-cluster.ts';
import { PROGRAM } from '../../support/node-process.ts';
import { findFreePort, isProgramMissing } from '../../support/servers.ts';

let cluster, env;
shareCluster({ workers: 1 }, async (started) => {
  cluster = started;
  env = { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token };
  await cluster.save({ name: 'orders' });
});

test.each([
  ['stauts', 2, 'Did you mean status?'],
  ['jobs shwo 1', 2, 'Did you mean show?'],
  ['jobs --stauts failed', 2, 'Did you mean --status?'],
  ['jobs --json show 1', 2, 'options go after "jobs show"'],
  ['profiles diff orders last', 2, '"last" is not the number of a version'],
  ['profiles preview orders.yaml', 2, 'give either an input file or --job'],
  ['jobs --token wrong', 1, 'the token is not known'],
  ['jobs --cursor wrong', 1, 'the page before'],
  ['check absent', 1, 'absent: no such file or directory'],
  ['init .', 1, '.: this is a directory'],
  ['jobs replay 1 .', 1, '.: this is a directory'],
  ['submit orders absent.csv', 1, 'absent.csv: no such file or directory'],
])('"%s" exits with %i and says: %s', async (command, code, message) => {
  const result = await runYardmaster(await createDirectoryWithFiles({}), command, { env });
  expect(result).toEqual({ code, stdout: '', stderr: expect.stringContaining(message) });
});

test('a cluster that is not running is named', async () => {
  const url = `http://127.0.0.1:${await findFreePort()}`;
  const { code, stderr } = await runYardmaster(await createDirectoryWithFiles({}), `status --url ${url}`, { env });
  expect([code, stderr]).toEqual([1, expect.stringContaining(`cannot reach ${url}`)]);
});

test('a reader that stops listening is no failure', async () => {
  const { id } = await cluster.run('orders', 'x'.repeat(5_000_000));
  const prefix = ['bash', '-o', 'pipefail', '-c', '"$@" | head -c 1', 'bash'];
  for (const command of ['schema', `jobs input ${id}`])
    expect(await runYardmaster(await createDirectoryWithFiles({}), command, { env, prefix })).toMatchObject({
      code: 0,
      stderr: '',
    });
});

test.skipIf(isProgramMissing('Progress', 'script'))(
  'a large upload shows its progress, but only on a terminal',
  async () => {
    const directory = await createDirectoryWithFiles({});
    writeFileSync(join(directory, 'large.bin'), Buffer.alloc(9 * 1024 * 1024));
    const command = 'submit orders large.bin';
    const onTerminal = ['sh', '-c', `script -qec "'${process.execPath}' '${PROGRAM}' ${command}" /dev/null`];
    expect((await runYardmaster(directory, '', { env, prefix: onTerminal })).stdout).toMatch(
      /\d of 9 MB.*large.bin: job/s,
    );
    expect(await runYardmaster(directory, command, { env })).toMatchObject({ code: 0, stderr: '' });
  },
);
