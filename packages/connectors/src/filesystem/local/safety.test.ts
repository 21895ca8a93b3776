import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createFileLock, getLockOwner } from '../file-lock.ts';
import { uploadFile } from '../upload.ts';
import { SimulatedCrash, MemoryAgentHost, MemoryDeliveryHost } from '../../memory.test-support.ts';
import { fileAgent } from './agent.ts';
import { createLocalFileSystem } from './local-file-system.ts';
import { fileResponse } from './response.ts';

function createFixture() {
  const root = fs.mkdtempSync(join(tmpdir(), 'yardmaster-'));
  onTestFinished(() => fs.rmSync(root, { recursive: true }));
  const directory = join(root, 'box');
  fs.mkdirSync(directory);
  const outlet = new MemoryDeliveryHost(root);
  const intake = new MemoryAgentHost(root);
  return {
    root,
    directory,
    outlet,
    intake,
    listNames: () => fs.readdirSync(directory).sort(),
    /** `overrides` replace methods of the local file system. */
    createJob: (options = {}, overrides = {}) => {
      const deliver = (parsed, delivery) =>
        uploadFile({ ...createLocalFileSystem(root), ...overrides }, parsed, delivery);
      return outlet.job(
        { ...fileResponse, deliver },
        { directory: 'box', ...options },
        { body: '1', fileName: 'a.csv' },
      );
    },
    startAgent: (options = {}) =>
      intake.start(fileAgent, { directory: 'box', every: '5ms', stableFor: '0s', ...options }),
  };
}

/** File times come from a kernel clock that ticks at least this often. */
const CLOCK_TICK_MS = 15;

describe('a staged file that is missing', () => {
  test('is delivered again where a symbolic link now leads', async () => {
    const { root, directory, createJob } = createFixture();
    fs.symlinkSync(directory, join(root, 'link'));
    const job = createJob({ directory: 'link' });
    await expect(job.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
    fs.unlinkSync(join(root, 'link'));
    fs.mkdirSync(join(root, 'new'));
    fs.symlinkSync(join(root, 'new'), join(root, 'link'));
    await job.deliver();
    expect(fs.readdirSync(join(root, 'new'))).toEqual(['a.csv']);
  });

  test('is not delivered again into a copy of its directory that has the result', async () => {
    const { root, directory, createJob, listNames } = createFixture();
    const job = createJob();
    await job.deliver();
    fs.renameSync(directory, join(root, 'old'));
    fs.cpSync(join(root, 'old'), directory, { recursive: true });
    await job.deliver();
    expect(listNames()).toEqual(['a.csv']);
  });

  test('is delivered again on a network share that is no longer mounted', async () => {
    const { directory, createJob, listNames } = createFixture();
    const job = createJob({}, { identifyDirectory: async () => ({ inode: '2', createdAt: 0, isStable: false }) });
    await expect(job.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
    for (const name of listNames()) fs.rmSync(join(directory, name), { recursive: true });
    await job.deliver();
    expect(listNames()).toEqual(['a.csv']);
  });
});

describe.runIf(process.platform === 'linux')('a staging record of release 0.1.0', () => {
  const note = { address: '', hidden: 'box/.yardmaster.key.0123456789ab.part', target: 'box/a.csv' };

  test('has its staging file renamed', async () => {
    const { root, outlet, createJob, listNames } = createFixture();
    const job = createJob();
    outlet.notes.set(job.key, note);
    fs.writeFileSync(join(root, note.hidden), '1');
    await job.deliver();
    expect(listNames()).toEqual(['a.csv']);
  });

  test('proves delivery in a directory that is older than the job', async () => {
    const { outlet, createJob, listNames } = createFixture();
    await sleep(CLOCK_TICK_MS);
    const job = createJob();
    outlet.notes.set(job.key, note);
    await job.deliver();
    expect(listNames()).toEqual([]);
  });

  test('proves nothing in a directory that is newer than the job', async () => {
    const { directory, outlet, createJob, listNames } = createFixture();
    const job = createJob();
    outlet.notes.set(job.key, note);
    await sleep(CLOCK_TICK_MS);
    fs.rmdirSync(directory);
    fs.mkdirSync(directory);
    await job.deliver();
    expect(listNames()).toEqual(['a.csv']);
  });

  test('fails the job where the directory has no identity, and a retry delivers', async () => {
    const { outlet, createJob, listNames } = createFixture();
    const job = createJob({}, { identifyDirectory: undefined });
    outlet.notes.set(job.key, note);
    await expect(job.deliver()).rejects.toMatchObject({ message: /cannot determine/, advice: { permanent: true } });
    expect(listNames()).toEqual([]);
    await job.deliver();
    expect(listNames()).toEqual(['a.csv']);
  });
});

test('a worker that was frozen while its job was cancelled publishes nothing', async () => {
  const { directory, createJob } = createFixture();
  fs.writeFileSync(join(directory, 'a.csv'), 'newer');
  const job = createJob({ conflict: 'overwrite' });
  function afterStage() {
    job.revoke();
    const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 5000);
    onTestFinished(() => clock.mockRestore());
  }
  await expect(job.deliver({ afterStage })).rejects.toThrow('gone to another worker');
  expect(fs.readFileSync(join(directory, 'a.csv'), 'utf8')).toBe('newer');
});

test.each([
  [{ code: 'ENOSPC' }, { down: true, full: true }],
  [{ code: 'EDQUOT' }, { down: true, full: true }],
  [{ code: 'ESTALE' }, { down: true }],
  [{ code: 'EACCES' }, undefined],
])('a write that fails with %j has the advice %j', async (cause, advice) => {
  const write = () => Promise.reject(Object.assign(new Error('cannot write'), cause));
  const error = await createFixture()
    .createJob({}, { write })
    .deliver()
    .catch((error) => error);
  expect([error.message, error.advice]).toEqual([expect.stringContaining('cannot write'), advice]);
});

test('a sweep removes an old marker, and keeps a recent one', async () => {
  const { directory, createJob, listNames } = createFixture();
  const [old, recent] = [1, Date.now()].map((time) => `.yardmaster.key.${time.toString(16).padStart(12, '0')}.marker`);
  for (const name of [old, recent]) fs.mkdirSync(join(directory, name));
  await createJob().deliver();
  expect(listNames()).toEqual([recent, 'a.csv']);
});

test('a locked file that grows after it was read is taken again, not deleted', async () => {
  const { directory, intake, listNames, startAgent } = createFixture();
  fs.writeFileSync(join(directory, 'a.csv'), 'half');
  intake.beforeStore = () => {
    intake.beforeStore = undefined;
    fs.appendFileSync(join(directory, listNames()[0]), ' and half');
  };
  await startAgent().jobs(2);
  expect(intake.jobs.map(({ info, body }) => `${info.name}: ${String(body)}`)).toEqual([
    'a.csv: half',
    'a.csv: half and half',
  ]);
  await expect.poll(listNames).toEqual([]);
});

test('an empty lock directory that a crash left is removed', async () => {
  const { directory, intake, listNames, startAgent } = createFixture();
  const { path } = createFileLock(getLockOwner(intake.profile), 'x'.repeat(255));
  fs.mkdirSync(join(directory, path, '..'));
  startAgent();
  await expect.poll(listNames).toEqual([]);
});

test('a file taken with "after: leave" is deleted without a second job, and its successor gets one', async () => {
  const { directory, intake, listNames, startAgent } = createFixture();
  function writeFile(name, text) {
    fs.writeFileSync(join(directory, '.draft'), text);
    fs.utimesSync(join(directory, '.draft'), 1000, 1000);
    fs.renameSync(join(directory, '.draft'), join(directory, name));
  }
  writeFile('a.csv', 'first');
  const leaving = startAgent({ after: 'leave' });
  await leaving.jobs(1);
  writeFile('b.csv', 'later');
  await leaving.jobs(2);
  await leaving.stop();
  const deleting = startAgent();
  await expect.poll(listNames).toEqual([]);
  writeFile('a.csv', 'other');
  await deleting.jobs(3);
  expect(intake.jobs.map(({ body }) => String(body))).toEqual(['first', 'later', 'other']);
});
