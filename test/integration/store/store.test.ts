import { randomBytes, randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { INLINE_PAYLOAD_BYTES } from '@yardmaster/protocol';
import {
  RowRejectedError,
  createControlNumberAllocator,
  FencedError,
  hashIdempotencyKey,
  getLeaderWriterId,
  NewerSchemaError,
  openStore,
  GroupCommitter,
} from '@yardmaster/store';
import { sql } from 'kysely';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES } from '../../support/cluster.ts';
import { createDatabase } from '../../support/postgres.ts';
import { createTempDirectory } from '../../support/servers.ts';

const NOW = 1_800_000_000_000;
const CHUNK = 512 * 1024;
const ALL = { after: 0, upTo: Number.MAX_SAFE_INTEGER, count: 100, bytes: 1e6 };
const createReport = (status, more = {}) => ({ status, version: 1, startedAt: NOW, endedAt: NOW + 5, ...more });
const getIds = (jobs) => jobs.map(({ id }) => id);

describe.each(DATABASES)('the store on %s', (kind) => {
  const directory = createTempDirectory();
  let store;
  let writer;
  let recorder;

  const createStoreOptions = async () => ({
    database:
      kind === 'sqlite' ? join(directory.path, `${randomUUID()}.db`) : await createDatabase(process.env.TEST_POSTGRES),
    data: directory.path,
    role: 'worker',
  });
  const createCommitter = (options) =>
    new GroupCommitter({
      database: store.database,
      writer,
      node: 'node',
      role: 'leader',
      now: () => NOW,
      afterWrite() {},
      onRetryableError() {},
      onFenced() {},
      ...options,
    });
  async function becomeLeader() {
    writer = getLeaderWriterId((await store.lease.acquire(await store.lease.read(), 'holder', 3000)).epoch);
    recorder = createCommitter();
  }
  /** Resolves with what `build` returned for the commit that was written. */
  const write = (build, { by = recorder, ...more } = {}) =>
    new Promise((resolve, failed) => {
      let result;
      by.add({
        sequenceCount: 4,
        bytes: 0,
        write: (commit) => (result = build(commit)),
        onWritten: () => resolve(result),
        onFailed: failed,
        ...more,
      });
    });
  const accept = (profile, more, options) =>
    write((commit) => commit.accept({ profile, input: Buffer.from('in'), ...more }), options);
  const getJobCounts = (profile) =>
    store.database.sql.selectFrom('tally').selectAll().where('profile', '=', profile).executeTakeFirst();

  beforeAll(async () => {
    store = await openStore(await createStoreOptions());
    await becomeLeader();
  });
  afterAll(() => store.close().then(directory.remove));

  test('entries added together share one commit, and are read back unchanged', async () => {
    let commits = 0;
    const by = createCommitter({ afterWrite: () => commits++ });
    const inputs = Array.from({ length: 70 }, (_, index) => randomBytes(index));
    const jobs = await Promise.all(inputs.map((input) => accept('grouped', { input }, { by })));
    expect(commits).toBe(1);
    const stored = (await store.jobs.readQueued('grouped', ALL)).jobs;
    expect([getIds(stored), stored.map(({ input }) => Buffer.from(input))]).toEqual([getIds(jobs), inputs]);
    await becomeLeader();
  });

  test('a commit whose acknowledgement was lost is repeated, and changes nothing', async () => {
    let writes = 0;
    const loseCommitResult = async (...args) => {
      await store.database.write(...args);
      if (++writes < 3) throw new Error('connection lost');
    };
    const job = await accept(
      'repeated',
      {},
      { by: createCommitter({ database: { ...store.database, write: loseCommitResult } }) },
    );
    expect([
      writes,
      getIds((await store.jobs.readQueued('repeated', ALL)).jobs),
      (await getJobCounts('repeated')).open,
    ]).toEqual([3, [job.id], 1]);
    await becomeLeader();
  });

  test('a leader that has been replaced can change nothing', async () => {
    const [old, oldWriter, seen] = [recorder, writer, await store.lease.read()];
    await becomeLeader();
    await expect(accept('fenced', {}, { by: old })).rejects.toThrow(FencedError);
    await expect(store.definitions.change(oldWriter, 'admin', [])).rejects.toThrow(FencedError);
    expect(await store.lease.renew(seen.epoch, 3000)).toBeUndefined();
    expect(await getJobCounts('fenced')).toBeUndefined();
  });

  test('exactly one of several concurrent lease acquisitions succeeds', async () => {
    const seen = await store.lease.read();
    const taken = await Promise.all(['a', 'b', 'c'].map((holder) => store.lease.acquire(seen, holder, 3000)));
    expect(taken.filter(Boolean)).toEqual([await store.lease.read()]);
    await becomeLeader();
  });

  test('a worker that is lost can write no more, and its jobs are orphans', async () => {
    const identity = {
      name: 'w',
      incarnation: 'w-1',
      role: 'worker',
      machine: 'm',
      url: 'u',
      messageAddress: null,
      labels: [],
      priority: 0,
      version: '1',
    };
    await store.nodes.join(identity, 3000, undefined);
    const by = createCommitter({ writer: 'w-1', role: 'worker' });
    const job = await accept('owned', {}, { by });
    expect([await store.jobs.readOrphaned(9), (await store.jobs.readQueued('owned', ALL)).jobs]).toEqual([[], []]);
    await store.nodes.markLost(writer, 'w-1');
    await expect(write((commit) => commit.report(job, createReport('succeeded'), 'w'), { by })).rejects.toThrow(
      FencedError,
    );
    expect(getIds(await store.jobs.readOrphaned(9))).toEqual([job.id]);
  });

  test('a job cannot end twice, and that bad row fails alone', async () => {
    const job = await accept('twice');
    const end = (status) => write((commit) => commit.report(job, createReport(status), 'w'));
    await end('succeeded');
    const results = await Promise.allSettled([accept('twice'), end('failed'), accept('twice'), accept('twice')]);
    expect(results.map(({ reason }) => reason)).toEqual([
      undefined,
      expect.any(RowRejectedError),
      undefined,
      undefined,
    ]);
    expect((await store.jobs.find(job.id)).outcome.status).toBe('succeeded');
    expect(await getJobCounts('twice')).toMatchObject({ open: 3, succeeded: 1, failed: 0, run_ms: 5 });
  });

  test('a retry waits for its time, and then queues behind the jobs that came meanwhile', async () => {
    const first = await accept('retried');
    await write((commit) => commit.report(first, createReport('retry', { retryInMs: 500 }), 'w'));
    const second = await accept('retried');
    expect(getIds((await store.jobs.readQueued('retried', ALL)).jobs)).toEqual([second.id]);
    expect(await store.jobs.readDue(NOW + 499, 9, 1e6)).toEqual({ jobs: [], nextAt: NOW + 500 });
    expect(await getJobCounts('retried')).toMatchObject({ open: 1, waiting: 1 });
    const { jobs } = await store.jobs.readDue(NOW + 500, 9, 1e6);
    await write((commit) => commit.enqueue(jobs[0]));
    expect((await store.jobs.readQueued('retried', ALL)).jobs).toMatchObject([
      { id: second.id },
      { id: first.id, attempts: 1 },
    ]);
    expect([await store.jobs.getNextDueAt(), (await getJobCounts('retried')).waiting]).toEqual([Infinity, 0]);
  });

  test.each([{ count: 3 }, { count: 1 }, { bytes: 5 }, { bytes: 1 }, { count: 3, scan: 1 }, { count: 3, scan: 2 }])(
    'pages of %j give each queued job once, in order',
    async (limit) => {
      const profile = `paged-${Object.entries(limit).join()}`;
      const jobs = await Promise.all(Array.from({ length: 9 }, () => accept(profile)));
      await write((commit) => [1, 2, 6].forEach((index) => commit.markReady(jobs[index])));
      await write((commit) => commit.report(jobs[4], createReport('succeeded'), 'w'));
      const found = [];
      for (let after = 0; after < ALL.upTo;) {
        const page = await store.jobs.readQueued(profile, { ...ALL, ...limit, after });
        expect(page.jobs.length).toBeLessThanOrEqual(3);
        found.push(...page.jobs);
        after = page.reached;
      }
      expect(getIds(found)).toEqual(getIds(jobs.toSpliced(4, 1)));
    },
  );

  test.runIf(kind === 'postgres').each(['before', 'after'])(
    'a page of a backlog reads no more than a page, %s the planner has seen the table',
    async (when) => {
      const profile = `backlog-${when}`;
      const jobs = await Promise.all(Array.from({ length: 20_000 }, () => accept(profile)));
      if (when === 'after') await sql`analyze`.execute(store.database.sql);
      const count = sql`select sum(pg_stat_get_xact_tuples_returned(oid)) as rows from pg_class where relname like 'job%'`;
      let read;
      const withIndexScans = (on, work) =>
        store.database.withIndexScans(on, async (trx) => {
          const before = (await count.execute(trx)).rows[0].rows;
          const result = await work(trx);
          read = (await count.execute(trx)).rows[0].rows - before;
          return result;
        });
      const counting = new store.jobs.constructor({ ...store.database, withIndexScans });
      const page = await counting.readQueued(profile, { ...ALL, after: jobs[4999].seq, count: 1000 });
      expect(getIds(page.jobs)).toEqual(getIds(jobs.slice(5000, 6000)));
      expect(read).toBeGreaterThanOrEqual(1000);
      expect(read).toBeLessThan(1100);
    },
  );

  test('watermarks are raised and dropped', async () => {
    await write((commit) => ['a', 'b'].forEach((profile) => commit.setWatermark(profile, 1)));
    await write((commit) => (commit.setWatermark('a', 2 ** 40), commit.setWatermark('b', undefined)));
    expect(await store.jobs.listWatermarks()).toEqual([{ profile: 'a', watermark: 2 ** 40 }]);
  });

  test('of two writers that insert one unique key concurrently, the second gets the first job', async () => {
    await store.database.sql.insertInto('writer').values({ id: 'other', serial: 0 }).execute();
    const claim = hashIdempotencyKey('keyed', 'k');
    const take = (commit) => {
      if (!commit.getUniqueKeyOwner(claim))
        commit.addUniqueKey(claim, commit.accept({ profile: 'keyed', input: Buffer.from('') }).seq, true);
      return commit.getUniqueKeyOwner(claim);
    };
    const holders = await Promise.all(
      [recorder, recorder, createCommitter({ writer: 'other' })].map((by) => write(take, { by, uniqueKey: claim })),
    );
    expect(holders).toEqual(Array(3).fill((await store.jobs.findUniqueKeyOwners([claim])).get(claim)));
    expect((await store.jobs.readQueued('keyed', ALL)).jobs).toHaveLength(1);
  });

  test("a target's name is held until its job ends", async () => {
    const [a, b] = [await accept('named'), await accept('named')];
    const checkpoint = { step: 1, binding: true, state: Buffer.from('state') };
    const reserve = 'out/a.csv';
    const stage = (job) =>
      write((commit) => commit.report(job, createReport('progress', { checkpoint, reserve }), 'w'), { reserve });
    expect([await stage(a), await stage(b), await store.jobs.hasCheckpoint(b.id)]).toEqual([true, false, false]);
    const staged = await store.jobs.find(a.id);
    expect({ ...staged.checkpoint, state: Buffer.from(staged.checkpoint.state) }).toEqual(checkpoint);
    await write((commit) => commit.report(staged, createReport('succeeded'), 'w'));
    expect([await stage(b), await store.jobs.hasCheckpoint(a.id)]).toEqual([true, false]);
  });

  test('NUL and half a surrogate pair survive in names, errors and cursors', async () => {
    const text = 'a\0b\ud83dc😀';
    const job = await accept('odd', { info: { name: text } });
    await write((commit) => {
      commit.report(
        job,
        createReport('failed', { error: { kind: 'data', message: text }, detail: { logs: [text] } }),
        'w',
      );
      commit.setCursor('odd', text);
    });
    expect(await store.jobs.find(job.id)).toMatchObject({
      info: { name: text },
      outcome: { error: { message: text }, detail: { logs: [text] } },
    });
    expect(await store.jobs.readCursor('odd')).toBe(text);
  });

  test('a job allocates the same numbers on every attempt', async () => {
    const allocateFromCounter = createControlNumberAllocator(store.database);
    const allocateNumber = (job, ordinal) => allocateFromCounter(job, 'partner', ordinal);
    expect(await Promise.all([allocateNumber('7', 0), allocateNumber('7', 0)])).toEqual([1, 1]);
    expect([await allocateNumber('8.1', 0), await allocateNumber('7', 1), await allocateNumber('7', 0)]).toEqual([
      2, 3, 1,
    ]);
  });

  test('counter values that two nodes allocate concurrently have no gap and no repeat, and follow the order of the calls', async () => {
    const nodes = [createControlNumberAllocator(store.database), createControlNumberAllocator(store.database)];
    const jobs = Array.from({ length: 1200 }, (_, index) => String(100 + index));
    const getCounterName = (index) => (index % 3 === 0 ? 'east' : 'west');
    const [first, second] = await Promise.all(
      nodes.map((allocateNumber) =>
        Promise.all(jobs.map((job, index) => allocateNumber(job, getCounterName(index), 0))),
      ),
    );
    expect(second).toEqual(first);
    for (const [counter, length] of Object.entries({ east: 400, west: 800 }))
      expect(first.filter((_, index) => getCounterName(index) === counter)).toEqual(
        Array.from({ length }, (_, index) => index + 1),
      );
  });

  test('a counter whose name comes from the data may be of any length', async () => {
    const allocateNumber = createControlNumberAllocator(store.database);
    const long = randomBytes(3000).toString('hex');
    const names = ['short', `${long}a`, `${long}b`, `${long}a`];
    expect(await Promise.all(names.map((name, index) => allocateNumber(String(9000 + index), name, 0)))).toEqual([
      1, 1, 1, 2,
    ]);
  });

  test('definitions get versions, change together or not at all, and are found by revision', async () => {
    const save = (name, source, more) => ({ kind: 'profile', name, action: 'save', source, ...more });
    const change = (...changes) => store.definitions.change(writer, 'admin', changes);
    const { revision } = await change(save('a', 'one'), save('b', 'one'));
    await expect(change(save('a', 'lost'), save('b', 'stale', { ifVersion: 7 }))).rejects.toMatchObject({
      status: 412,
    });
    expect((await change(save('a', 'two'), save('b', 'one'))).results).toMatchObject([
      { version: 2, result: 'changed' },
      { version: 1, result: 'unchanged' },
    ]);
    expect((await store.definitions.readChangesSince(revision)).changed).toMatchObject([{ name: 'a', source: 'two' }]);
    const deleted = await change({ kind: 'profile', name: 'a', action: 'delete' });
    expect((await store.definitions.readChangesSince(deleted.revision - 1)).changed).toMatchObject([
      { name: 'a', deleted: true },
    ]);
    expect((await change(save('a', 'two'))).results).toMatchObject([{ version: 3, result: 'created' }]);
    for (const value of ['old', 'new']) await change(save('key', value, { kind: 'secret' }));
    expect(await store.definitions.listVersions('secret', 'key', 9)).toMatchObject([{ source: 'new' }, { source: '' }]);
  });

  test.each([0, 1, INLINE_PAYLOAD_BYTES, INLINE_PAYLOAD_BYTES + 1, CHUNK - 1, CHUNK, CHUNK + 1, CHUNK * 2])(
    'a payload of %i bytes comes back the same',
    async (size) => {
      const bytes = randomBytes(size);
      const input = await store.payloads.write([bytes.subarray(0, 7), Buffer.alloc(0), bytes.subarray(7)]);
      expect(input instanceof Uint8Array).toBe(size <= INLINE_PAYLOAD_BYTES);
      const job = await accept('sized', { input });
      await store.payloads.sweep(-60_000);
      expect(bytes.equals(await buffer(store.payloads.read((await store.jobs.find(job.id)).input)))).toBe(true);
    },
  );

  test('an aborted upload leaves no data, and one without a job is swept', async () => {
    const listUnownedPayloads = () =>
      store.database.sql.selectFrom('payload').select('id').where('root', 'is', null).execute();
    function* createFailingStream() {
      yield Buffer.alloc(CHUNK * 2);
      throw new Error('torn');
    }
    await expect(store.payloads.write(createFailingStream())).rejects.toThrow('torn');
    const orphan = await store.payloads.write([Buffer.alloc(CHUNK)]);
    await store.payloads.sweep(60_000);
    expect(await listUnownedPayloads()).toEqual([{ id: orphan.blob }]);
    await store.payloads.sweep(-60_000);
    await expect(buffer(store.payloads.read(orphan))).rejects.toThrow(orphan.blob);
  });

  test('the output of a job that was never stored is swept once it is old, and that of others stays', async () => {
    const { seq } = await accept('early');
    const [kept, stray] = await Promise.all(
      [seq, 2 ** 40].map((root) => store.payloads.write([Buffer.alloc(CHUNK)], root)),
    );
    const sweep = (olderThanMs) =>
      store.payloads.releaseOrphanedPayloads(olderThanMs).then(() => store.payloads.sweep(-60_000));
    await sweep(60_000);
    expect(await buffer(store.payloads.read(stray))).toHaveLength(CHUNK);
    await sweep(-60_000);
    await expect(buffer(store.payloads.read(stray))).rejects.toThrow(stray.blob);
    expect(await buffer(store.payloads.read(kept))).toHaveLength(CHUNK);
  });

  test('nodes that start concurrently migrate once, and a newer schema is refused', async () => {
    const storeOptions = await createStoreOptions();
    const stores = await Promise.all([1, 2, 3].map(() => openStore(storeOptions)));
    const { sql } = stores[0].database;
    expect(await stores[2].lease.read()).toEqual({ epoch: 0, holder: null, expiresAt: 0 });
    await sql.insertInto('migration').values({ version: 9999, applied_at: 0 }).execute();
    await Promise.all(stores.map((opened) => opened.close()));
    await expect(openStore(storeOptions)).rejects.toThrow(NewerSchemaError);
  });
});
