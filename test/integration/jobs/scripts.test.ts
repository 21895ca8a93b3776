import { describe, expect, test } from 'vitest';
import { DATABASES } from '../../support/cluster.ts';
import {
  waitForJobCounts,
  waitUntil,
  getNodeNames,
  waitForJobStatus,
  shareCluster,
  startBlockingServer,
  startTarget,
  createArray,
} from '../../support/shared-cluster.ts';

const PAUSE = 'await new Promise((resolve) => setTimeout(resolve, 5));';

/** Blocks the thread like a busy loop, without using the CPU. */
const BLOCK = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);';

describe.each(DATABASES)('scripts that misbehave on %s', (database) => {
  let cluster;
  let client;
  shareCluster({ database, workers: 1, settings: { threadMemory: 64, threads: 2 } }, async (started) => {
    cluster = started;
    client = await cluster.createClient();
    await cluster.save(
      { name: 'mapping', steps: [{ map: 'record' }] },
      { name: 'scripted', steps: [{ script: `${PAUSE} return record;` }] },
    );
  });
  const runAll = (profile, count) => Promise.all(createArray(count, (index) => client.run(profile, `{"n":${index}}`)));
  const expectAllSucceeded = (jobs) =>
    expect(jobs.map(({ error, output }) => error ?? JSON.parse(output).n)).toEqual(createArray(jobs.length, Number));

  test.each([
    ['spins', 'for (;;);', '1s', 'was stopped at its timeout of 1s'],
    ['spins-later', `${PAUSE} for (;;);`, '1s', 'was stopped at its timeout of 1s'],
    ['never-resolves', 'await new Promise(() => {});', '1s', 'was stopped at its timeout of 1s'],
    ['hoards', 'for (const all = []; ; ) all.push(new Array(10000).fill(0));', '1m', 'needed more than the 64 MB'],
    ['exits', `${PAUSE} process.exit(0);`, '1m', 'ended its thread'],
    ['throws-aside', 'await new Promise(() => setTimeout(() => { throw new Error("aside"); }));', '1m', 'aside'],
  ])('one that %s fails alone', async (name, fault, timeout, message) => {
    const { pid } = cluster.workers[0];
    await cluster.save({ name, timeout, steps: [{ script: `if (record.bad) { ${fault} } ${PAUSE} return record;` }] });
    const [before, bad, ...others] = await Promise.all([
      runAll(name, 3),
      client.run(name, '{"bad":true}', { name: 'bad.json' }),
      ...[name, 'mapping', 'scripted'].map((profile) => runAll(profile, 10)),
    ]);
    expect(bad).toMatchObject({ status: 'failed', attempts: 1, error: { message: expect.stringContaining(message) } });
    expect(bad.error.message).toContain('bad.json');
    for (const jobs of [before, ...others]) expectAllSucceeded(jobs);
    expect(cluster.workers[0].pid).toBe(pid);
  });

  test("jobs that had begun on a thread do not wait for another profile's job that blocks it", async () => {
    const blockingServer = await startBlockingServer();
    const waiters = ['waits-1', 'waits-2', 'waits-3'];
    const opener = await startTarget(() => (blockingServer.open(), 200));
    const script = `await fetch('${blockingServer.url}'); ${PAUSE.replace('5', '500')} return record;`;
    await cluster.save(...waiters.map((name) => ({ name, steps: [{ script }] })), {
      name: 'hog',
      steps: [{ script: `await fetch('${opener.url}'); ${BLOCK}` }],
    });
    const waiting = waiters.map((name) => runAll(name, 4));
    await blockingServer.received(12);
    const hog = await client.submit('hog', '{}');
    for (const jobs of await Promise.all(waiting)) expectAllSucceeded(jobs);
    expect((await cluster.api('POST', `/jobs/${hog.id}/cancel`)).status).toBe('cancelled');
  });

  test('a profile whose every job blocks its thread leaves threads for the others, and hands jobs to an idle worker', async () => {
    const script = `require('node:fs').writeFileSync('${cluster.files}/' + job.id, ''); ${BLOCK}`;
    await cluster.save({ name: 'blocks', steps: [{ script }] });
    const jobs = await Promise.all(createArray(20, () => client.submit('blocks', '{}')));
    await waitUntil(
      () => cluster.readDirectory('.'),
      (started) => expect(Object.keys(started).length).toBeGreaterThanOrEqual(2),
    );
    // Each iteration gives the blocking jobs time to occupy another thread.
    await cluster.save({ name: 'paced', steps: [{ script: `${PAUSE.replace('5', '250')} return record;` }] });
    for (let round = 0; round < 4; round++) expectAllSucceeded(await runAll('paced', 2));
    expect(Object.keys(await cluster.readDirectory('.')).length).toBeLessThanOrEqual(3);

    // Unstarted jobs are reassigned to an idle worker.
    await cluster.startNode('worker');
    await waitUntil(
      () => cluster.readDirectory('.'),
      (started) => expect(Object.keys(started).length).toBeGreaterThan(3),
    );
    await Promise.all(jobs.map(({ id }) => cluster.api('POST', `/jobs/${id}/cancel`)));
    await waitForJobCounts(cluster, 'blocks', { cancelled: 20, running: 0 });
    const after = await runAll('scripted', 10);
    expectAllSucceeded(after);
    expect(getNodeNames(after)).toEqual(['worker-1', 'worker-2']);
  });

  test('a job that kills its whole worker runs again, and the worker comes back', async () => {
    const witness = await startTarget((_, count) => (count === 1 ? 500 : 200));
    const script = `if (!(await fetch('${witness.url}')).ok) process.kill(process.pid, 'SIGKILL'); return record;`;
    await cluster.save({ name: 'kills', steps: [{ script }] });
    expect((await waitForJobStatus(cluster, await cluster.submit('kills', {}), 'succeeded')).attempts).toBe(1);
    const victim = cluster.workers.find(({ output }) => output.includes('ended unexpectedly (SIGKILL)'));
    await victim.waitForOutput(/unexpectedly[^]*the worker serves/);
    expect(await victim.getHealthStatus()).toBe(200);
  });
});
