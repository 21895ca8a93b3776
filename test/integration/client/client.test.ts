import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as dial, createServer } from 'node:net';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { connect } from '@yardmaster/client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, TOKEN } from '../../support/cluster.ts';
import {
  waitForJobCounts,
  waitForJobStatus,
  shareCluster,
  startBlockingServer,
  createArray,
} from '../../support/shared-cluster.ts';

const INLINE = 256 * 1024;

/** A TCP relay to `port`. `dropResponses` discards all further responses on the open connections. */
async function startRelay(port) {
  const pairs = [];
  const server = createServer((clientSocket) => {
    const serverSocket = dial(port, '127.0.0.1');
    clientSocket.pipe(serverSocket).pipe(clientSocket);
    for (const socket of [clientSocket, serverSocket])
      socket.on('error', () => {}).on('close', () => (clientSocket.destroy(), serverSocket.destroy()));
    pairs.push([clientSocket, serverSocket]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const dropResponses = () =>
    pairs.forEach(([clientSocket, serverSocket]) => serverSocket.unpipe(clientSocket).resume());
  return { url: `http://127.0.0.1:${server.address().port}`, deafen: dropResponses };
}

describe.each(DATABASES)('the client on %s', (database) => {
  let cluster;
  let yard;
  shareCluster({ database, workers: 1 }, async (started) => {
    cluster = started;
    await cluster.save({ name: 'copy' }, { name: 'named', steps: [{ map: 'input.name' }] });
    yard = await cluster.createClient();
  });

  test('run resolves with the job as the API shows it, and its output', async () => {
    const { output, ...job } = await yard.run('named', '{}', { name: 'Köln 😀.json' });
    expect(output).toBeInstanceOf(Uint8Array);
    expect(JSON.parse(output)).toBe('Köln 😀.json');
    expect(await cluster.getJob(job.id)).toMatchObject({ ...job, status: 'succeeded' });
  });

  test.each([1, INLINE, INLINE + 1, 3_000_000])('%i bytes round-trip unchanged for every body type', async (size) => {
    const bytes = randomBytes(size);
    const createChunkedStream = () => Readable.from([bytes.subarray(0, 1), bytes.subarray(1)]);
    for (const body of [
      bytes,
      new Uint8Array(bytes).buffer,
      createChunkedStream(),
      Readable.toWeb(createChunkedStream()),
    ]) {
      expect(bytes.equals((await yard.run('copy', body)).output)).toBe(true);
    }
    const text = 'ö'.repeat(size);
    expect(String((await yard.run('copy', text)).output) === text).toBe(true);
  });

  test('concurrent calls each get their own result', async () => {
    const jobs = await Promise.all(createArray(2000, (index) => yard.run('copy', String(index))));
    expect(jobs.map(({ output }) => String(output))).toEqual(createArray(2000, String));
  });

  test('a repeated key gives the first job, within its profile', async () => {
    const [first, second] = await Promise.all(['a', 'b'].map((body) => yard.submit('copy', body, { key: 'k' })));
    const third = await yard.run('copy', 'c', { key: 'k' });
    expect([second.id, third.id, String(third.output)]).toEqual([first.id, first.id, 'a']);
    expect((await yard.submit('named', '{}', { key: 'k' })).id).not.toBe(first.id);
  });

  test('run ends with the job that an HTTP agent made for its key', async () => {
    const blockingServer = await startBlockingServer();
    await cluster.save({
      name: 'both',
      agent: { type: 'http', path: '/both', reply: 'accepted' },
      steps: [blockingServer.step],
    });
    const request = { method: 'POST', body: {}, url: cluster.workers[0].url, headers: { 'idempotency-key': 'k' } };
    const { id } = await (await cluster.fetch('/both', request)).json();
    const running = yard.run('both', '{}', { key: 'k' });
    await yard.run('copy', 'x');
    blockingServer.open();
    expect(await running).toMatchObject({ id, status: 'succeeded' });
  });

  test('a delayed job waits', async () => {
    for (const delay of ['1h', 3_600_000, new Date(Date.now() + 3_600_000)]) {
      const job = await cluster.getJob((await yard.submit('copy', 'x', { delay })).id);
      expect([job.status, Math.round((Date.parse(job.dueAt) - Date.parse(job.createdAt)) / 60_000)]).toEqual([
        'waiting',
        60,
      ]);
    }
    const job = await yard.run('copy', 'x', { delay: 100 });
    expect(Date.parse(job.endedAt) - Date.parse(job.createdAt)).toBeGreaterThanOrEqual(90);
  });

  test('a failed job resolves, and a refused call rejects alone with the cause', async () => {
    expect(await yard.run('named', '{', { name: 'a.json' })).toMatchObject({
      status: 'failed',
      error: { message: expect.stringContaining('a.json') },
    });
    const [refused, fine] = await Promise.allSettled([yard.submit('cpy', 'x'), yard.submit('copy', 'x')]);
    expect(refused.reason).toMatchObject({ status: 404, message: 'there is no profile "cpy"; did you mean "copy"?' });
    expect(fine.status).toBe('fulfilled');
    await expect(yard.submit('copy', { an: 'object' })).rejects.toThrow('a body is a string, bytes or a stream');
    await expect(yard.submit('copy', 'x', { delay: 'soon' })).rejects.toThrow('delay: "soon"');
    await expect(yard.submit('copy', 'x', { key: '' })).rejects.toThrow('key');
    await expect(connect({ url: cluster.url, token: 'wrong' })).rejects.toMatchObject({ status: 401 });
    const { token } = await cluster.api('POST', '/tokens', { name: 'narrow', role: 'submitter', profiles: ['copy'] });
    await expect((await cluster.createClient({ token })).submit('named', '{}')).rejects.toMatchObject({ status: 403 });
  });

  test.each([10, INLINE * 3])(
    'a stream that fails after %i bytes rejects with its own error, and makes no job',
    async (size) => {
      await cluster.save({ name: 'torn' });
      const failure = new Error('the disk is gone');
      async function* createFailingStream() {
        yield* [Buffer.alloc(size), Buffer.alloc(size)];
        throw failure;
      }
      await expect(yard.submit('torn', createFailingStream())).rejects.toBe(failure);
      expect(await cluster.listJobs('profile=torn')).toEqual([]);
    },
  );

  test('close lets open calls finish, however often it is called, and refuses new ones', async () => {
    const client = await cluster.createClient();
    const open = [client.run('copy', 'x', { delay: 50 }), client.run('copy', Buffer.alloc(INLINE * 2))];
    const closing = [client.close(), client.close()];
    await expect(client.submit('copy', 'x')).rejects.toThrow('the client is closed');
    await Promise.all(closing);
    expect((await Promise.all(open)).map(({ output }) => output.length)).toEqual([1, INLINE * 2]);
  });

  test('a program exits by itself after close', async () => {
    const program = `import { connect } from '@yardmaster/client';
      const yard = await connect({ url: '${cluster.url}', token: '${TOKEN}' });
      console.log((await yard.run('copy', Buffer.alloc(1e6))).output.length);
      await yard.close();`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program]);
    expect(stdout).toBe('1000000\n');
  });

  test('what was stored but not acknowledged is sent again after a restart, and makes no second job', async () => {
    const [controller] = cluster.controllers;
    const relay = await startRelay(Number(new URL(controller.url).port));
    await cluster.save({ name: 'resent' });
    const client = await cluster.createClient({ url: relay.url });
    relay.deafen();
    const calls = createArray(200, (index) => client[index % 2 ? 'run' : 'submit']('resent', String(index)));
    await waitForJobCounts(cluster, 'resent', { succeeded: 200 });
    await controller.kill();
    calls.push(client.submit('resent', '200'));
    await controller.start();
    const answers = await Promise.all(calls);
    await waitForJobStatus(cluster, answers[200].id, 'succeeded');
    const made = await cluster.listJobs('profile=resent');
    expect([made.length, new Set(made.map(({ id }) => id))]).toEqual([201, new Set(answers.map(({ id }) => id))]);
    expect(String(answers[199].output)).toBe('199');
  });
});
