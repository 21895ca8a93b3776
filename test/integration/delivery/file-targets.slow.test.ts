import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCluster, type Cluster } from '../../support/cluster.ts';

let cluster: Cluster;
beforeAll(async () => void (cluster = await startCluster({ workers: 1 })));
afterAll(() => cluster?.destroy());

const createAgent = (directory: string, options = {}) => ({
  type: 'file',
  directory,
  every: '20ms',
  stableFor: '0s',
  ...options,
});
const listStatuses = async (profile: string) =>
  (await cluster.listJobs(`profile=${profile}`)).map(({ status }) => status);

test('a response into a subdirectory that its agent watches is refused', async () => {
  const responses = [{ type: 'file', directory: 'in/done' }];
  const saving = cluster.save({ name: 'loop', agent: createAgent('in', { subfolders: true }), responses });
  await expect(saving).rejects.toThrow('endless loop');
});

test('a loop that data causes fails its first job', async () => {
  const responses = [{ type: 'file', directory: '${record.target}' }];
  await cluster.save({
    name: 'data',
    agent: createAgent('data', { subfolders: true }),
    read: { format: 'json' },
    responses,
  });
  await cluster.putFile('data/a.json', '{"target":"data/done"}');
  await expect.poll(() => listStatuses('data')).toEqual(['failed']);
  expect((await cluster.listJobs('profile=data'))[0].error.message).toContain('would take data/done/a.json again');
  expect(existsSync(join(cluster.files, 'data/done'))).toBe(false);
});

test('one profile hands over to another through a directory', async () => {
  await cluster.save(
    { name: 'first', agent: createAgent('first'), responses: [{ type: 'file', directory: 'first/next' }] },
    { name: 'second', agent: createAgent('first/next'), responses: [{ type: 'file', directory: 'last' }] },
  );
  await cluster.putFile('first/a.txt', '1');
  await expect.poll(() => cluster.readDirectory('last')).toEqual({ 'a.txt': '1' });
});

test('two agents do not loop a file through their archives', async () => {
  await cluster.save(
    { name: 'ping', agent: createAgent('ping', { after: 'archive', archive: '../pong' }) },
    { name: 'pong', agent: createAgent('pong', { after: 'archive', archive: '../ping' }) },
  );
  await cluster.putFile('ping/a.txt', '1');
  await cluster.controllers[0].waitForOutput(/cannot be archived: .*endless loop/);
  expect([await listStatuses('ping'), readdirSync(join(cluster.files, 'pong'))]).toEqual([[expect.any(String)], []]);
});

test.runIf(existsSync('/dev/full'))(
  'a full disk uses no attempt, and the job goes on once there is space',
  async () => {
    const target = join(cluster.files, 'full/a.txt');
    mkdirSync(join(cluster.files, 'full'));
    symlinkSync('/dev/full', target);
    const responses = [{ type: 'file', directory: 'full', name: 'a.txt', conflict: 'overwrite', staging: false }];
    await cluster.save({ name: 'full', retry: { attempts: 1 }, responses });
    const id = await cluster.submit('full', 'text');
    await expect.poll(async () => JSON.stringify((await cluster.getJob(id)).blocked)).toContain('the disk is full');
    unlinkSync(target);
    await expect.poll(() => listStatuses('full')).toEqual(['succeeded']);
    expect(await cluster.readDirectory('full')).toEqual({ 'a.txt': 'text' });
  },
);

test('staged files are delivered into a directory that replaced theirs', async () => {
  const directory = join(cluster.files, 'staged');
  const names = ['1.txt', '2.txt', '3.txt', '4.txt'];
  // A directory under the final name fails the rename, which leaves the file staged.
  for (const name of names) mkdirSync(join(directory, name), { recursive: true });
  const responses = [{ type: 'file', directory: 'staged', name: '${record.name}', conflict: 'overwrite' }];
  await cluster.save({ name: 'staged', read: { format: 'json' }, retry: { attempts: 1 }, responses });
  const jobs = await Promise.all(names.map((name) => cluster.run('staged', { name })));
  expect(readdirSync(directory).filter((name) => name.endsWith('.part'))).toHaveLength(names.length);

  rmSync(directory, { recursive: true });
  for (const { id } of jobs) await cluster.api('POST', `/jobs/${id}/retry`);
  await expect.poll(() => listStatuses('staged')).toEqual(names.map(() => 'succeeded'));
  expect(readdirSync(directory).sort()).toEqual(names);
});
