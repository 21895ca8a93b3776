import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { getCounterJumps } from '../../../../packages/store/src/backup/advance-counters.ts';
import { runYardmaster } from '../../../support/command.ts';
import { waitUntil, waitForJobStatus, startTarget } from '../../../support/shared-cluster.ts';
import { DATABASES, startCluster, TOKEN } from '../../../support/cluster.ts';
import { createTempDirectory } from '../../../support/servers.ts';
import { runWithNodeSettings, SETTINGS, expectSuccess, createUnstartedCluster } from './open-work.test-support.ts';

const DAY_MS = 86_400_000;
const INVOICES = {
  name: 'invoices',
  read: { format: 'json' },
  write: { format: 'x12', sender: 'HARBOUR', messages: { 810: ['BIG**{number}'] } },
};
const getCounterName = (recipient) => `x12 HARBOUR:ZZ to ${recipient}:ZZ`;

/** Resolves with the job's id, its ISA13 and its GS06. */
async function writeInvoice(cluster, recipient) {
  const { id } = await cluster.run('invoices', { number: '1', interchange: { recipient } });
  const [, group, interchange] = /GE\*1\*(\d+)~IEA\*1\*(\d{9})~/.exec(await cluster.getPayload(id))!;
  return { id: Number(id), interchange: Number(interchange), group: Number(group) };
}

function expectHigherNumbers(later, earlier) {
  for (const field of ['id', 'interchange', 'group']) expect(later[field]).toBeGreaterThan(earlier[field]);
}

test('the jump of control numbers rises with the age of the backup, and always fits nine digits', () => {
  const jumps = [-30_000, 0, 1000, DAY_MS, 400 * DAY_MS, 400 * DAY_MS + 5000, 7000 * DAY_MS].map(getCounterJumps);
  for (const [index, jump] of jumps.slice(1).entries())
    expect(jump.controlNumbers).toBeGreaterThan(jumps[index].controlNumbers);
  expect(jumps[5].jobs).toBeGreaterThan(jumps[4].jobs);
  expect(getCounterJumps(Infinity).controlNumbers).toBeLessThan(999_999_999);
  expect(getCounterJumps(Infinity).jobs).toBeLessThan(1e15);
  expect(getCounterJumps(-DAY_MS).controlNumbers).toBeGreaterThanOrEqual(100_000);
});

describe.each(DATABASES)('after a restore on %s', (database) => {
  const directory = createTempDirectory();
  const file = join(directory.path, 'monday.backup');
  let source, target, unfinishedIds, lastNumbers;
  const runCommand = (cluster, ...words) =>
    runYardmaster('/', words, { env: { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: TOKEN } });

  async function startNodes(cluster) {
    await Promise.all([cluster.startNode('controller'), cluster.startNode('worker')]);
    onTestFinished(() => Promise.all(cluster.nodes.map((node) => node.kill())));
  }

  async function restoreOnNewMachine(flags) {
    const cluster = await createUnstartedCluster(database);
    onTestFinished(() => cluster.destroy());
    const { stderr } = await expectSuccess(runWithNodeSettings(cluster, `restore ${file}${flags}`));
    await startNodes(cluster);
    return { cluster, stderr };
  }

  beforeAll(async () => {
    [source, target] = await Promise.all([startCluster({ database, workers: 1, settings: SETTINGS }), startTarget()]);
    await source.save(INVOICES, { name: 'send', responses: [{ type: 'http', url: target.url }] });
    await source.api('POST', '/profiles/send/responses/http/disable');
    unfinishedIds = [await source.submit('send', 'first'), await source.submit('send', 'second')];
    await Promise.all(unfinishedIds.map((id) => waitForJobStatus(source, id, 'waiting')));
    await writeInvoice(source, 'KNOWN');
    await expectSuccess(runWithNodeSettings(source, `backup ${file}`));
    await source.api('POST', '/profiles/send/responses/http/enable');
    await Promise.all(unfinishedIds.map((id) => waitForJobStatus(source, id, 'succeeded')));
    lastNumbers = { KNOWN: await writeInvoice(source, 'KNOWN'), NEW: await writeInvoice(source, 'NEW') };
  }, 120_000);
  afterAll(() => source?.destroy().then(directory.remove));

  test('counters are listed and set, are lowered only by force, and wrap around after nine digits', async () => {
    const name = getCounterName('A/B');
    const setCounter = (...words) => runCommand(source, 'counters', 'set', ...words);
    await expectSuccess(setCounter(name, '999999998'));
    expect((await writeInvoice(source, 'A/B')).interchange).toBe(999_999_999);
    expect((await writeInvoice(source, 'A/B')).interchange).toBe(1);
    expect((await setCounter(name, '0')).stderr).toMatch(/is at 1, so value 0 may repeat.*--force/);
    expect((await setCounter(name, '1000000000')).stderr).toMatch(/above the highest control number/);
    expect((await setCounter('job', '1', '--force')).stderr).toMatch(/there is no counter "job"/);
    await expectSuccess(setCounter(name, '500000000'));
    await expectSuccess(setCounter(name, '400000000', '--force'));
    expect((await expectSuccess(runCommand(source, 'counters'))).stdout).toMatch(/to A\/B:ZZ +400000000\n/);
    expect((await source.api('GET', '/counters')).items).toEqual(
      Object.entries({ 'A/B': [400_000_000, 2], KNOWN: [2, 2], NEW: [1, 1] }).flatMap(
        ([recipient, [value, groups]]) => [
          { name: getCounterName(recipient), value },
          { name: `${getCounterName(recipient)} groups`, value: groups },
        ],
      ),
    );
  });

  test('no job id or control number is used again, with the backup alone, and when it is restored twice', async () => {
    const numbers = { ...lastNumbers };
    for (let round = 0; round < 2; round++) {
      const { cluster, stderr } = await restoreOnNewMachine('');
      expect(stderr).toMatch(/Unfinished jobs in the backup: 2.*delivers them again.*--hold/);
      for (const recipient of ['KNOWN', 'NEW']) {
        const next = await writeInvoice(cluster, recipient);
        expectHigherNumbers(next, numbers[recipient]);
        numbers[recipient] = next;
      }
    }
  });

  test('--hold keeps restored jobs from their targets until they are released, and new jobs go on', async () => {
    const { cluster, stderr } = await restoreOnNewMachine(' --hold --keep-counters');
    const [, releaseCommand] = /"yardmaster (switches on .*)"/.exec(stderr)!;
    target.requests.length = 0;
    await cluster.api('POST', '/profiles/send/responses/http/enable');
    for (const id of unfinishedIds)
      await waitUntil(
        () => cluster.getJob(id),
        (job) => expect(JSON.stringify(job.blocked)).toContain(releaseCommand),
      );
    expect((await cluster.api('GET', '/overview')).attention).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining(releaseCommand) }),
    );
    await cluster.run('send', 'new');
    await cluster.api('POST', `/jobs/${unfinishedIds[0]}/cancel`);
    await expectSuccess(runCommand(cluster, ...releaseCommand.split(' ')));
    await waitForJobStatus(cluster, unfinishedIds[1], 'succeeded');
    expect(target.requests.map(({ body }) => body)).toEqual(['new', 'second']);
    expect((await writeInvoice(cluster, 'KNOWN')).interchange).toBe(2);
  });

  test('--replace keeps counters set since, and holds jobs that the old database shows as delivered', async () => {
    await source.api('PUT', `/counters/${encodeURIComponent(getCounterName('KNOWN'))}`, { value: 700_000_000 });
    await Promise.all(source.nodes.map((node) => node.stop()));
    const { stderr } = await expectSuccess(runWithNodeSettings(source, `restore ${file} --replace`));
    expect(stderr).toMatch(/Their deliveries are held/);
    await startNodes(source);
    expect((await writeInvoice(source, 'KNOWN')).interchange).toBe(700_000_001);
  });
});
