import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  SimulatedCrash,
  MemoryAgentHost,
  MemoryDeliveryHost,
} from '../../../packages/connectors/src/memory.test-support.ts';
import { sftp } from '../../../packages/connectors/src/filesystem/sftp/connector.ts';
import { writeWithFixedTime } from './support/filesystem-scenarios.ts';
import { createStatusError, startSftpStub, type SftpQuirks } from './support/sftp-stub.ts';

const PERMISSION_DENIED = 3;
const QUICK_POLLING = { every: '20ms', stableFor: '0s', after: 'delete' };

const denyCommands = (...commands: string[]): SftpQuirks => ({
  beforeRequest(command) {
    if (commands.includes(command)) throw createStatusError(PERMISSION_DENIED, 'Permission denied');
  },
});

describe('a server that ignores offsets', () => {
  const body = randomBytes(1_000_000);

  test('gets the blocks of an upload in order', async () => {
    const { options, localPath } = await startSftpStub({ ignoresOffsets: true });
    await new MemoryDeliveryHost().deliver(sftp.response, options, { body, fileName: 'a.bin' });
    expect(fs.readFileSync(join(localPath, 'a.bin')).equals(body)).toBe(true);
  });

  test.each([undefined, 10_000])('is read in order, with a read limit of %s', async (maxReadBytes) => {
    const { options, localPath } = await startSftpStub({ ignoresOffsets: true, maxReadBytes });
    fs.writeFileSync(join(localPath, 'a.bin'), body);
    const agentHost = new MemoryAgentHost();
    await agentHost.start(sftp.agent, { ...options, ...QUICK_POLLING }).jobs(1);
    expect(agentHost.jobs[0].body.equals(body)).toBe(true);
  });
});

test('an upload that the server truncates is not delivered', async () => {
  const { options, localPath } = await startSftpStub({ afterUpload: (path) => fs.truncateSync(path, 2) });
  await expect(new MemoryDeliveryHost().deliver(sftp.response, options, { body: 'hello' })).rejects.toThrow(
    '2 of the 5 bytes',
  );
  expect(fs.readdirSync(localPath)).toEqual([]);
});

describe('a mailbox that collects a file on close', () => {
  async function startMailbox(quirks: SftpQuirks = {}) {
    const collected: { name: string; text: string }[] = [];
    const server = await startSftpStub({
      ...quirks,
      afterUpload(path) {
        collected.push({ name: basename(path), text: fs.readFileSync(path, 'utf8') });
        fs.unlinkSync(path);
      },
    });
    return { ...server, collected, deliveryHost: new MemoryDeliveryHost() };
  }

  test('gets one copy by default, and the right names once it is detected', async () => {
    const { options, collected, deliveryHost } = await startMailbox();
    const first = deliveryHost.job(sftp.response, options, { body: '1' });
    await first.deliver();
    await first.deliver();
    await deliveryHost.deliver(sftp.response, options, { body: '2', fileName: 'b.csv' });
    expect(collected).toEqual([
      { name: expect.any(String), text: '1' },
      { name: 'b.csv', text: '2' },
    ]);
  });

  test('gets no second copy after a crash', async () => {
    const { options, collected, deliveryHost } = await startMailbox();
    const job = deliveryHost.job(sftp.response, options, { body: '1' });
    await expect(job.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
    await job.deliver();
    expect(collected).toHaveLength(1);
  });

  test('fails the job after one copy if it allows only uploads, and works with "staging: false"', async () => {
    const { options, collected, deliveryHost } = await startMailbox(
      denyCommands('STAT', 'LSTAT', 'RENAME', 'REMOVE', 'OPENDIR'),
    );
    await expect(deliveryHost.deliver(sftp.response, options, { body: '1' })).rejects.toMatchObject({
      message: expect.stringContaining('"staging: false"'),
      advice: { permanent: true },
    });
    await deliveryHost.deliver(sftp.response, { ...options, staging: false }, { body: '2', fileName: 'b.csv' });
    expect(collected).toEqual([
      { name: expect.any(String), text: '1' },
      { name: 'b.csv', text: '2' },
    ]);
  });

  test.each([undefined, false])('gets no part of an upload that fails, with staging %s', async (staging) => {
    let writeCount = 0;
    const { options, collected, deliveryHost } = await startMailbox({
      beforeRequest(command) {
        if (command === 'WRITE' && ++writeCount > 1) throw createStatusError(4, 'Disk quota exceeded');
      },
    });
    const delivering = deliveryHost.deliver(sftp.response, { ...options, staging }, { body: 'x'.repeat(100_000) });
    await expect(delivering).rejects.toMatchObject({ advice: { full: true } });
    expect(collected).toEqual([]);
  });

  test('is not assumed when a clean-up removes the staging file during the upload', async () => {
    const { options } = await startSftpStub({
      beforeRequest: (command, path) => command === 'WRITE' && fs.rmSync(path, { force: true }),
    });
    await expect(new MemoryDeliveryHost().deliver(sftp.response, options, { body: '1' })).rejects.toThrow(
      'another program removed',
    );
  });
});

test('a worker that lost its job between the steps of an overwrite leaves the newer file', async () => {
  let onRename: ((path: string) => unknown) | undefined;
  const { options, localPath } = await startSftpStub({
    beforeRequest: (command, path) => (command === 'RENAME' || command === 'REMOVE') && onRename?.(path),
  });
  const target = join(localPath, 'a.csv');
  fs.writeFileSync(target, '0');
  const deliveryHost = new MemoryDeliveryHost();
  const job = deliveryHost.job(sftp.response, { ...options, conflict: 'overwrite' }, { body: '1', fileName: 'a.csv' });
  onRename = (path) => {
    if (path !== target) return;
    // The request was delayed, while a successor published the staging file and the next job overwrote it.
    onRename = undefined;
    job.revoke();
    fs.unlinkSync(
      join(
        localPath,
        fs.readdirSync(localPath).find((name) => name.endsWith('.part'))!,
      ),
    );
    fs.writeFileSync(target, '2');
  };
  await expect(job.deliver()).rejects.toThrow('gone to another worker');
  expect(fs.readFileSync(target, 'utf8')).toBe('2');
});

test('a replaced directory is detected with an account that may not create directories', async () => {
  const { options, localPath } = await startSftpStub(denyCommands('MKDIR'));
  const job = new MemoryDeliveryHost().job(sftp.response, options, { body: '1', fileName: 'a.csv' });
  await expect(job.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
  fs.rmSync(localPath, { recursive: true });
  fs.mkdirSync(localPath);
  await job.deliver();
  expect(fs.readdirSync(localPath)).toEqual(['a.csv']);
});

describe('files that may be deleted but not renamed', () => {
  test.each([5, 5_000_000])('are distinguished by their content of %i bytes', async (size) => {
    const server = await startSftpStub(denyCommands('RENAME'));
    const agentHost = new MemoryAgentHost();
    writeWithFixedTime(server, 'a.csv', 'a'.repeat(size));
    // The first is replaced before it can be deleted, and the second arrives after it was.
    agentHost.beforeStore = () => (
      (agentHost.beforeStore = undefined),
      writeWithFixedTime(server, 'a.csv', 'b'.repeat(size))
    );
    const run = agentHost.start(sftp.agent, { ...server.options, ...QUICK_POLLING });
    await run.jobs(2);
    await expect.poll(() => fs.readdirSync(server.localPath)).toEqual([]);
    writeWithFixedTime(server, 'a.csv', 'c'.repeat(size));
    await run.jobs(3);
    expect(agentHost.jobs.map(({ body }) => String(body.subarray(-1)))).toEqual(['a', 'b', 'c']);
  });

  test('get one job if a rename is allowed after a crash', async () => {
    const quirks = denyCommands('RENAME');
    const { options, localPath } = await startSftpStub(quirks);
    fs.writeFileSync(join(localPath, 'a.csv'), '1');
    const agentHost = new MemoryAgentHost();
    agentHost.crash = 'after store';
    await agentHost.start(sftp.agent, { ...options, ...QUICK_POLLING }).ended;
    quirks.beforeRequest = undefined;
    agentHost.start(sftp.agent, { ...options, ...QUICK_POLLING });
    await expect.poll(() => fs.readdirSync(localPath)).toEqual([]);
    expect(agentHost.jobs).toHaveLength(1);
  });
});

test.each([
  [{ kex: ['diffie-hellman-group14-sha1'] }, ['diffie-hellman-group14-sha1']],
  [{ kex: ['diffie-hellman-group1-sha1'], cipher: ['3des-cbc'], hmac: ['hmac-md5'] }, true],
  [{ cipher: ['aes128-cbc'], hmac: ['hmac-sha1-96'] }, true],
])('a server with only %j needs "legacyAlgorithms"', async (algorithms, legacyAlgorithms) => {
  const { connection } = await startSftpStub({ algorithms });
  const signIn = (options) =>
    sftp.connection.test(sftp.connection.options.parse(options), new AbortController().signal);
  await expect(signIn(connection)).rejects.toThrow('"legacyAlgorithms: true"');
  await expect(signIn({ ...connection, legacyAlgorithms: ['aes256-cbc'] })).rejects.toThrow('no matching');
  expect(await signIn({ ...connection, legacyAlgorithms })).toContain('Signed in');
});
