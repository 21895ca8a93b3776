import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SimulatedCrash, MemoryAgentHost, MemoryDeliveryHost } from '../../memory.test-support.ts';
import { fileAgent } from './agent.ts';
import { createLocalFileSystem } from './local-file-system.ts';
import { fileResponse } from './response.ts';
import { coalesceCalls } from './coalesce-calls.ts';

/** Records each completed sync and rename, which a crash test cannot observe. */
const steps = await vi.hoisted(async () => {
  const { default: fs } = await import('node:fs');
  const steps: string[] = [];
  const { fsync } = fs;
  const { rename } = fs.promises;
  fs.fsync = (descriptor, done) =>
    fsync(descriptor, (error) => {
      steps.push(fs.fstatSync(descriptor).isDirectory() ? 'sync directory' : 'sync file');
      done(error);
    });
  fs.promises.rename = (from, to) => rename(from, to).then(() => void steps.push('rename'));
  return steps;
});

function setUp(files = {}) {
  const root = fs.mkdtempSync(join(tmpdir(), 'yardmaster-'));
  onTestFinished(() => fs.rmSync(root, { recursive: true }));
  fs.mkdirSync(join(root, 'box'));
  const getPath = (name) => join(root, 'box', name);
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(getPath(name), text);
  const intake = new MemoryAgentHost(root);
  const outlet = new MemoryDeliveryHost(root);
  steps.length = 0;
  return {
    root,
    at: getPath,
    intake,
    outlet,
    names: () => fs.readdirSync(getPath('')).sort(),
    start: (options = {}) => intake.start(fileAgent, { directory: 'box', every: '5ms', stableFor: '0s', ...options }),
    job: (body) => outlet.job(fileResponse, { directory: 'box' }, { body }),
  };
}

test('a lock is synced before its job is stored, and removed only after', async () => {
  const { intake, names, start } = setUp({ 'a.csv': '1' });
  intake.beforeStore = () => steps.push(`store with ${names().length} file`);
  await start().jobs(1);
  expect(steps).toEqual(['rename', 'sync directory', 'store with 1 file']);
  await expect.poll(names).toEqual([]);
});

test('a file and its name are synced before it is staged, and the directory again after the rename', async () => {
  await setUp()
    .job('1')
    .deliver({ afterStage: () => steps.push('stage') });
  expect(steps).toEqual(['sync file', 'sync directory', 'stage', 'rename', 'sync directory']);
});

test('many files share directory syncs, and become jobs oldest first', async () => {
  const fileNames = Array.from({ length: 600 }, (_, index) => `${index}.csv`);
  const { at: getPath, intake, start } = setUp(Object.fromEntries(fileNames.map((name) => [name, name])));
  fileNames.forEach((name, index) => fs.utimesSync(getPath(name), index, index));
  await start().jobs(600);
  expect(intake.jobs.map(({ info }) => info.name)).toEqual(fileNames);
  expect(steps.filter((step) => step === 'sync directory')).toHaveLength(3);
});

test.runIf(process.platform === 'linux')(
  'unchangedMs counts from the last write, regardless of the modification time',
  async () => {
    const directory = fs.mkdtempSync(join(tmpdir(), 'yardmaster-'));
    onTestFinished(() => fs.rmSync(directory, { recursive: true }));
    const before = Date.now();
    fs.writeFileSync(join(directory, 'a'), 'a');
    fs.utimesSync(join(directory, 'a'), 1000, 1000);
    const [{ unchangedMs }] = await createLocalFileSystem(directory).list('', () => true);
    // The kernel stamps files from a clock that lags by a tick.
    expect(unchangedMs).toBeLessThan(Date.now() - before + 50);
  },
);

test('callers share a run, but never one that started before their call', async () => {
  let runs = 0;
  const run = coalesceCalls(async () => ++runs);
  expect(await Promise.all([run('a'), run('a'), run('a')])).toEqual([1, 2, 2]);
  expect(await run('a')).toBe(3);
});

test.runIf(process.platform === 'linux')(
  'a file stays while its writer has it open, however long it pauses',
  async () => {
    const { at: getPath, intake, start } = setUp();
    const writer = fs.openSync(getPath('a.csv'), 'w');
    fs.writeSync(writer, 'half');
    fs.writeFileSync(getPath('b.csv'), 'other');
    const run = start();
    await run.jobs(1);
    fs.writeSync(writer, ' and half');
    fs.closeSync(writer);
    await run.jobs(2);
    expect(intake.jobs.map(({ body }) => body.toString())).toEqual(['other', 'half and half']);
  },
);

test('a large file that grows while it is read makes no job of its first part', async () => {
  const { at: getPath, intake, names, start } = setUp({ 'a.csv': 'x'.repeat(5_000_000) });
  const push = vi.spyOn(steps, 'push').mockImplementationOnce(() => (fs.appendFileSync(getPath(names()[0]), 'y'), 0));
  onTestFinished(() => push.mockRestore());
  await start().jobs(1);
  expect(intake.jobs).toMatchObject([{ streamed: true, body: { length: 5_000_001 } }]);
  expect(intake.problem).toBeNull();
});

test('a link and a name that is not UTF-8 are reported as errors, and not ingested', async () => {
  const { root, at: getPath, intake, start } = setUp();
  fs.writeFileSync(join(root, 'private'), 'secret');
  fs.symlinkSync(join(root, 'private'), getPath('a.csv'));
  if (process.platform === 'linux') fs.writeFileSync(Buffer.from(getPath('Gr\xf6\xdfe.csv'), 'latin1'), '1');
  await start().until(() => intake.problem);
  expect(intake.problem).toMatch(process.platform === 'linux' ? /is not taken.*and 1 more/ : /is not taken/);
  expect(intake.jobs).toEqual([]);
});

test("a profile ignores another profile's locks", async () => {
  const { root, at: getPath, intake, start } = setUp({ 'a.csv': '1' });
  const other = new MemoryAgentHost(root);
  other.crash = 'after store';
  await other.start(fileAgent, { directory: 'box', stableFor: '0s' }).ended;
  fs.writeFileSync(getPath('b.csv'), '2');
  await start().until(() => intake.jobs.length > 0);
  expect(intake.jobs.map(({ info }) => info.name)).toEqual(['b.csv']);
});

test('a resumed lock and a newer file of its name are both archived', async () => {
  const { at: getPath, intake, names, start } = setUp({ 'a.csv': '1' });
  intake.crash = 'after store';
  await start({ after: 'archive' }).ended;
  fs.writeFileSync(getPath('a.csv'), '2');
  start({ after: 'archive' });
  await expect.poll(names).toEqual(['archive']);
  expect([intake.jobs.length, fs.readdirSync(getPath('archive')).length]).toEqual([2, 2]);
});

test('a file left in place is not taken again once its job has been purged', async () => {
  const { root, at: getPath, intake, start } = setUp({ 'a.csv': '1' });
  const first = start({ after: 'leave' });
  await expect.poll(() => intake.cursor).toBeDefined();
  await first.stop();
  const purged = Object.assign(new MemoryAgentHost(root, intake.profile), { cursor: intake.cursor });
  fs.writeFileSync(getPath('b.csv'), '2');
  await purged.start(fileAgent, { directory: 'box', stableFor: '0s', after: 'leave' }).jobs(1);
  expect(purged.jobs.map(({ info }) => info.name)).toEqual(['b.csv']);
});

test('a pattern may select temporary names, or a path', async () => {
  const { at: getPath, intake, start } = setUp({ 'a.tmp': '1', 'b.csv': '2' });
  fs.mkdirSync(getPath('north'));
  fs.writeFileSync(getPath('north/c.csv'), '3');
  await start({ pattern: ['*.tmp', 'north/*.csv'] }).jobs(2);
  expect(new Set(intake.jobs.map(({ info }) => info.name))).toEqual(new Set(['a.tmp', 'c.csv']));
});

test('an archive equal to the directory is rejected in any path notation', async () => {
  const { at: getPath, start } = setUp();
  await expect(start({ after: 'archive', archive: getPath('') }).ended).rejects.toThrow('another directory');
});

test('a sweep removes old temporary files, and keeps staged and recent ones', async () => {
  const { at: getPath, outlet, names, job } = setUp();
  const [staged, abandoned, recent] = [job('1'), job('2'), job('3')];
  await expect(staged.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
  await expect(abandoned.deliver({ crash: 'before stage' })).rejects.toThrow(SimulatedCrash);
  for (const name of names()) fs.utimesSync(getPath(name), 1, 1);
  await expect(recent.deliver({ crash: 'before stage' })).rejects.toThrow(SimulatedCrash);
  const { note } = await outlet.deliver(fileResponse, { directory: 'box' }, { body: '4' });
  const remaining = names().map((name) => (name.startsWith('.') ? name.split('.')[2] : name));
  expect(remaining.sort()).toEqual([staged.key, recent.key, basename(note)].sort());
});

test('a staged file whose directory was deleted is written again', async () => {
  const { at: getPath, names, job } = setUp();
  const crashedJob = job('1');
  await expect(crashedJob.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
  fs.rmSync(getPath(''), { recursive: true });
  await crashedJob.deliver();
  expect(names()).toEqual(['order-1.json']);
});
