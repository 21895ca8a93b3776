import { randomUUID } from 'node:crypto';
import { chmodSync, readdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { Agent, Response } from '../../../../packages/connectors/src/connector.ts';
import {
  SimulatedCrash,
  MemoryAgentHost,
  MemoryDeliveryHost,
} from '../../../../packages/connectors/src/memory.test-support.ts';
import { createSharedDirectory } from './file-servers.ts';
import { deployProfile } from './nodes.ts';
import { defineAgentScenarios, defineResponseScenarios, type Source } from './scenarios.ts';

/** A new directory on the system under test, accessed without the connector. */
export interface TestDirectory extends Pick<Source, 'network'> {
  /** The connection's options and `directory`. */
  options: Record<string, unknown> & { directory: string };
  write(files: Record<string, string>): Promise<unknown>;
  /** Reads every file recursively, including hidden files. */
  readFiles(): Promise<Record<string, string>>;
  remove(path: string): Promise<unknown>;
  /** The directory's path on this machine, if any. */
  localPath?: string;
}

/** Creates a test directory under `server.root`, on this machine. */
export function createTestDirectory(server: { root: string; port?: number; options: object }): TestDirectory {
  const name = randomUUID();
  const path = createSharedDirectory(join(server.root, name));
  const options = { ...server.options, directory: server.port ? name : path };
  const files = () => {
    const entries = readdirSync(path, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const paths = entries.map((entry) => join(entry.parentPath, entry.name));
    return Object.fromEntries(paths.map((file) => [relative(path, file), readFileSync(file, 'utf8')]));
  };
  return {
    options,
    localPath: path,
    network: server.port ? { port: server.port, getOptionsForPort: (port) => ({ ...options, port }) } : undefined,
    async write(texts) {
      for (const [file, text] of Object.entries(texts)) {
        createSharedDirectory(dirname(join(path, file)));
        writeFileSync(join(path, file), text);
      }
    },
    readFiles: async () => files(),
    remove: async (file) => rmSync(join(path, file)),
  };
}

/** Writes a file atomically, always with the same modification time. */
export function writeWithFixedTime({ localPath }: Pick<TestDirectory, 'localPath'>, name: string, text: string) {
  const tempFile = join(localPath!, '.draft');
  writeFileSync(tempFile, text);
  utimesSync(tempFile, 1_700_000_000, 1_700_000_000);
  renameSync(tempFile, join(localPath!, name));
}

interface FileSystemAdapter {
  agent: Agent;
  response: Response;
  open: () => TestDirectory;
  local?: boolean;
  /** An object store: writes are atomic, and there are no hidden files. */
  objects?: boolean;
  largeText?: number;
}

const UNUSUAL_NAMES = ['Größe 10% & mehr.csv', ' lead [1] {a,b} #?+*.csv', '-l.csv', `${'x'.repeat(240)}.csv`];

/** Defines the scenarios common to all connectors, and those common to all file systems. */
export function defineFileSystemScenarios({ agent, response, open, objects, ...adapter }: FileSystemAdapter) {
  // Large enough to stream.
  const traits = { largeText: 5_000_000, ...adapter };
  const fastPolling = { every: '20ms', ...(objects ? {} : { stableFor: '30ms' }) };
  const listVisibleFiles = (files: Record<string, string>) =>
    Object.entries(files).filter(([path]) => !path.startsWith('.'));

  defineAgentScenarios({
    agent,
    guarantee: 'once',
    ...traits,
    async open() {
      const testDirectory = open();
      const overrides = { ...fastPolling, after: 'delete' };
      return {
        options: { ...testDirectory.options, ...overrides },
        network: testDirectory.network && {
          ...testDirectory.network,
          getOptionsForPort: (port) => ({ ...testDirectory.network!.getOptionsForPort(port), ...overrides }),
        },
        put: (items) =>
          testDirectory.write(Object.fromEntries(items.map((item) => [`${item.id}.json`, JSON.stringify(item)]))),
        // A file may be deleted between the listing and the read.
        countRemaining: async () => Object.keys(await testDirectory.readFiles().catch(() => ({ unknown: '' }))).length,
      };
    },
  });

  defineResponseScenarios({
    response,
    guarantee: 'once',
    ...traits,
    async open() {
      const testDirectory = open();
      return {
        ...testDirectory,
        listReceived: async () => listVisibleFiles(await testDirectory.readFiles()).map(([, text]) => JSON.parse(text)),
      };
    },
  });

  test(`${agent.type}: profiles share a directory, and claim its files by content`, async () => {
    const testDirectory = open();
    const shared = { agent: { type: agent.type, ...testDirectory.options, ...fastPolling }, read: { format: 'json' } };
    const createClaimingProfile = (id: number) => deployProfile({ ...shared, claim: `record.id === ${id}` });
    const profiles = [await createClaimingProfile(1), await createClaimingProfile(2)];
    await testDirectory.write({ a: '{"id":1}', b: '{"id":2}' });
    const listRecords = () =>
      Promise.all(profiles.map(async (profile) => (await profile.listOutputs()).map((text) => JSON.parse(text))));
    await expect.poll(listRecords).toEqual([[{ id: 1 }], [{ id: 2 }]]);
  });

  describe(`${agent.type}: ingesting files`, () => {
    async function setUp(files: Record<string, string>, options: object) {
      const testDirectory = open();
      await testDirectory.write(files);
      const agentHost = new MemoryAgentHost();
      return {
        testDirectory,
        agentHost,
        start: () => agentHost.start(agent, { ...testDirectory.options, ...fastPolling, after: 'delete', ...options }),
        getBodies: () => agentHost.jobs.map(({ body }) => body.toString()).sort(),
        waitForFiles: (expected: Record<string, string>) =>
          expect.poll(() => testDirectory.readFiles()).toEqual(expected),
      };
    }

    test('matches names case-insensitively, and skips hidden, temporary and nested files', async () => {
      const others = { '.c.csv': '3', 'd.csv.part': '4', '~$e.csv': '5', 'f.xml': '6', 'sub/g.csv': '7' };
      const { start, getBodies, waitForFiles } = await setUp(
        { 'a.csv': '1', 'B.CSV': '2', ...others },
        { pattern: '*.csv*' },
      );
      start();
      await waitForFiles(others);
      expect(getBodies()).toEqual(['1', '2']);
    });

    test('archives from subdirectories, keeps an earlier file of that name, and never reads the archive', async () => {
      const files = { 'a.csv': '1', 'north/a.csv': '2' };
      const { testDirectory, agentHost, start, getBodies, waitForFiles } = await setUp(files, {
        subfolders: true,
        after: 'archive',
      });
      start();
      await waitForFiles({ 'archive/a.csv': '1', 'archive/north/a.csv': '2' });
      expect(agentHost.jobs.map(({ info }) => `${info.params!.folder}:${info.name}`)).toContain('north:a.csv');
      await testDirectory.write({ 'a.csv': '3' });
      const listArchived = async () =>
        Object.entries(await testDirectory.readFiles()).filter(([path]) => path.startsWith('archive/a'));
      await expect.poll(async () => (await listArchived()).map(([, text]) => text).sort()).toEqual(['1', '3']);
      expect(getBodies()).toEqual(['1', '2', '3']);
    });

    test('ingests a file with "after: leave" once, and again when it has changed', async () => {
      const { testDirectory, start, getBodies, waitForFiles } = await setUp(
        { 'a.csv': '1', 'b.csv': '2' },
        { after: 'leave' },
      );
      const first = start();
      await first.jobs(2);
      await first.stop();
      await testDirectory.write({ 'b.csv': '22' });
      await start().jobs(3);
      expect(getBodies()).toEqual(['1', '2', '22']);
      await waitForFiles({ 'a.csv': '1', 'b.csv': '22' });
    });

    test('waits for the done marker, and removes it', async () => {
      const files = { 'a.csv': '1', 'a.csv.done': '', 'b.csv': '2', 'b.xml': '3' };
      const { testDirectory, start, getBodies, waitForFiles } = await setUp(files, { doneMarker: '.done' });
      start();
      await waitForFiles({ 'b.csv': '2', 'b.xml': '3' });
      await testDirectory.write({ 'b.DONE': '' });
      await waitForFiles({});
      expect(getBodies()).toEqual(['1', '2', '3']);
    });

    test('ingests empty files and unusual names', async () => {
      const files = Object.fromEntries([...UNUSUAL_NAMES.map((name) => [name, name]), ['empty', '']]);
      const { agentHost, start, waitForFiles } = await setUp(files, {});
      start();
      await waitForFiles({});
      expect(Object.fromEntries(agentHost.jobs.map(({ info, body }) => [info.name, body.toString()]))).toEqual(files);
    });

    test('does not remove a newer file of the same name', async () => {
      const { testDirectory, agentHost, start, getBodies, waitForFiles } = await setUp({ 'a.csv': 'old' }, {});
      agentHost.beforeStore = () => ((agentHost.beforeStore = undefined), testDirectory.write({ 'a.csv': 'newer' }));
      await start().jobs(2);
      await waitForFiles({});
      expect(getBodies()).toEqual(['newer', 'old']);
    });

    test.skipIf(objects).each([20, 211, 255])(
      'ingests consecutive files with equal size, time and %i-byte name',
      async (length) => {
        const name = 'x'.repeat(length);
        const { testDirectory, agentHost, start, waitForFiles } = await setUp({}, {});
        const run = start();
        for (const [index, text] of ['first', 'other', 'other'].entries()) {
          writeWithFixedTime(testDirectory, name, text);
          await run.jobs(index + 1);
          await expect.poll(() => readdirSync(testDirectory.localPath!)).toEqual([]);
        }
        await waitForFiles({});
        expect(agentHost.jobs.map(({ info, body }) => [info.name, String(body)])).toEqual(
          ['first', 'other', 'other'].map((text) => [name, text]),
        );
      },
    );

    test.each(['before store', 'after store'] as const)(
      'keeps the longest name through a crash %s',
      async (crashPoint) => {
        const name = 'x'.repeat(255);
        const { agentHost, start, waitForFiles } = await setUp({ [name]: '1' }, { after: 'archive' });
        agentHost.crash = crashPoint;
        await start().ended;
        start();
        await waitForFiles({ [`archive/${name}`]: '1' });
        expect(agentHost.jobs.map(({ info }) => [info.name, info.params!.folder])).toEqual([[name, '']]);
      },
    );

    test('creates one job per file while a stale leader runs concurrently with the new one', async () => {
      const files = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`${index}.csv`, `${index}`]));
      const { start, getBodies, waitForFiles } = await setUp(files, {});
      const leaders = [start(), start()];
      await waitForFiles({});
      await Promise.all(leaders.map((leader) => leader.stop()));
      expect(getBodies()).toEqual(Object.values(files).sort());
    });
  });

  describe(`${response.type}: delivering files`, () => {
    function setUp(options: object = {}) {
      const testDirectory = open();
      const deliveryHost = new MemoryDeliveryHost();
      const createJob = (body: string, fileName = 'a.csv') =>
        deliveryHost.job(response, { ...testDirectory.options, ...options }, { body, fileName });
      return { testDirectory, createJob };
    }

    test('gives every job a unique name, and overwrites nothing', async () => {
      const { testDirectory, createJob } = setUp();
      await testDirectory.write({ 'a.csv': 'old' });
      await Promise.all(['1', '2', '3'].map((body) => createJob(body).deliver()));
      expect(await testDirectory.readFiles()).toEqual({
        'a.csv': 'old',
        'a-1.csv': '1',
        'a-2.csv': '2',
        'a-3.csv': '3',
      });
    });

    test('gives an unused name to only one of several jobs', async () => {
      const { testDirectory, createJob } = setUp();
      await Promise.all(['1', '2', '3'].map((body) => createJob(body).deliver()));
      expect(Object.values(await testDirectory.readFiles()).sort()).toEqual(['1', '2', '3']);
    });

    test('overwrites with "conflict: overwrite"', async () => {
      const { testDirectory, createJob } = setUp({ conflict: 'overwrite' });
      await testDirectory.write({ 'a.csv': 'old' });
      await createJob('new').deliver();
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': 'new' });
    });

    test('fails with "conflict: fail", and delivers on a retry once the name is free', async () => {
      const { testDirectory, createJob } = setUp({ conflict: 'fail' });
      await testDirectory.write({ 'a.csv': 'old' });
      const failing = createJob('new');
      await expect(failing.deliver()).rejects.toMatchObject({ advice: { permanent: true } });
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': 'old' });
      await testDirectory.remove('a.csv');
      await failing.deliver();
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': 'new' });
    });

    test('creates missing directories, and writes empty files and unusual names', async () => {
      const testDirectory = open();
      const deliveryHost = new MemoryDeliveryHost();
      const options = { ...testDirectory.options, directory: `${testDirectory.options.directory}/2027/01` };
      await Promise.all(
        UNUSUAL_NAMES.map((fileName) => deliveryHost.deliver(response, options, { body: '', fileName })),
      );
      expect(await testDirectory.readFiles()).toEqual(
        Object.fromEntries(UNUSUAL_NAMES.map((name) => [`2027/01/${name}`, ''])),
      );
    });

    if (objects) return;

    test('does not deliver again after a consumer has removed the file', async () => {
      const { testDirectory, createJob } = setUp();
      const repeated = createJob('1');
      await expect(repeated.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
      await repeated.deliver();
      await testDirectory.remove('a.csv');
      await repeated.deliver();
      expect(await testDirectory.readFiles()).toEqual({});
    });

    test('delivers every staged file again after its directory was replaced', async () => {
      const { testDirectory, createJob } = setUp();
      const jobs = ['1', '2', '3'].map((body) => createJob(body, `${body}.csv`));
      for (const staged of jobs) await expect(staged.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
      rmSync(testDirectory.localPath!, { recursive: true });
      createSharedDirectory(testDirectory.localPath!);
      for (const staged of jobs) await staged.deliver();
      expect(await testDirectory.readFiles()).toEqual({ '1.csv': '1', '2.csv': '2', '3.csv': '3' });
      expect(readdirSync(testDirectory.localPath!)).toHaveLength(3);
    });

    test('does not deliver again after a crash right after the rename, if a consumer removed the file', async () => {
      const { testDirectory, createJob } = setUp();
      const crashing = createJob('1');
      await expect(crashing.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
      // Simulates the rename and the consumer's removal.
      await testDirectory.remove(Object.keys(await testDirectory.readFiles())[0]);
      await crashing.deliver();
      expect(readdirSync(testDirectory.localPath!)).toEqual([]);
    });

    test('lets no worker that lost its job overwrite a newer file', async () => {
      const { testDirectory, createJob } = setUp({ conflict: 'overwrite' });
      await testDirectory.write({ 'a.csv': '0' });
      const frozen = createJob('1');
      let successors: Promise<unknown> | undefined;
      const afterStage = () => (successors ??= frozen.deliver().then(() => createJob('2').deliver()));
      await frozen.deliver({ afterStage }).catch(() => {});
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': '2' });
    });

    test('writes under the final name with "staging: false", by the conflict rule and once', async () => {
      const { testDirectory, createJob } = setUp({ staging: false });
      await testDirectory.write({ 'a.csv': 'old' });
      const repeated = createJob('new');
      await expect(repeated.deliver({ crash: 'after stage' })).rejects.toThrow(SimulatedCrash);
      // The partial file of the interrupted upload.
      await testDirectory.write({ 'a-1.csv': 'n' });
      chmodSync(join(testDirectory.localPath!, 'a-1.csv'), 0o666);
      await repeated.deliver();
      await repeated.deliver();
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': 'old', 'a-1.csv': 'new' });
    });

    test('does not count a staging file that another program removed as delivered', async () => {
      const { testDirectory, createJob } = setUp();
      const interrupted = createJob('1');
      const afterStage = async () =>
        Promise.all(Object.keys(await testDirectory.readFiles()).map((path) => testDirectory.remove(path)));
      await expect(interrupted.deliver({ afterStage })).rejects.toThrow('another program removed');
      await interrupted.deliver();
      expect(await testDirectory.readFiles()).toEqual({ 'a.csv': '1' });
    });
  });
}
