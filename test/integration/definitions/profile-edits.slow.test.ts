import { describe, test } from 'vitest';
import {
  waitForJobCounts,
  waitUntil,
  waitForJobStatus,
  shareCluster,
  startTarget,
} from '../../support/shared-cluster.ts';
import { type Cluster, DATABASES } from '../../support/cluster.ts';

const RETRY = { attempts: 1000, delay: '50ms', maxDelay: '50ms' };
const CSV = { read: { format: 'csv', columns: { qty: 'integer' } }, write: { format: 'json' } };
const ROWS = 'id,qty\nA,1\nB,2\n';
const X12 = { format: 'x12', sender: 'HARBOUR', version: '004010', messages: { 810: ['BIG**{id}'] } };

/** An HTTP target. Each path answers with its entry in `statuses`, or 200, and `hang` is never answered. */
async function startPaths(statuses: Record<string, number | 'hang' | Promise<number>> = {}) {
  const target = await startTarget(({ url }) => {
    const status = statuses[url.slice(1)] ?? 200;
    return status === 'hang' ? new Promise(() => {}) : status;
  });
  const listRequests = (path: string) => target.requests.filter(({ url }) => url === `/${path}`);
  return {
    statuses,
    http: (path: string, options = {}) => ({ type: 'http', url: `${target.url}/${path}`, ...options }),
    listBodies: (path: string) => listRequests(path).map(({ body }) => body),
    listKeys: (path: string) => [...new Set(listRequests(path).map(({ headers }) => headers['idempotency-key']))],
    countRequests: (...paths: string[]) => paths.map((path) => listRequests(path).length),
    waitForRequest: (path: string, count = 1) =>
      waitUntil(
        () => listRequests(path).length,
        (length) => {
          if (length < count) throw new Error(`/${path} has ${length} of ${count} requests`);
        },
      ),
  };
}

describe.each(DATABASES)('a profile is saved while a job is being delivered, on %s', (database) => {
  let cluster: Cluster;
  shareCluster({ database, workers: 1 }, (started) => (cluster = started));
  const save = (name: string, responses: unknown[], rest = {}) =>
    cluster.save({ name, retry: RETRY, responses, ...rest });
  const setSwitch = (name: string, id: string, verb: string) =>
    cluster.api('POST', `/profiles/${name}/responses/${id}/${verb}`);
  const listOffIds = async (name: string) =>
    (await cluster.api('GET', `/switches?profile=${name}`)).items.filter(({ off }) => off).map(({ part }) => part);
  const waitUntilBlocked = (id: string, part: string) =>
    waitUntil(
      () => cluster.getJob(id),
      ({ blocked }) => {
        if (blocked !== `the response "${part}" is switched off`) throw new Error(`blocked is ${blocked}`);
      },
    );

  /** Submits a job, and resolves with its id once it has been refused at the path `bad`. */
  async function startRetrying(name: string, paths, responses: unknown[], rest = {}, body = ROWS) {
    await save(name, responses, rest);
    const id = await cluster.submit(name, body, 'name=in.csv');
    await paths.waitForRequest('bad');
    return id;
  }

  test.concurrent('a removed response gets no further delivery, and its key is not reused', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying('removed', paths, [paths.http('a'), paths.http('bad'), paths.http('c')]);
    await save('removed', [paths.http('a'), paths.http('c')]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.countRequests('a', 'c')).toEqual([1, 1]);
    expect(new Set(['a', 'bad', 'c'].flatMap(paths.listKeys)).size).toBe(3);
  });

  test.concurrent('a corrected URL is used, with the same key, beside an appended response', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying('corrected', paths, [paths.http('a'), paths.http('bad')]);
    await save('corrected', [paths.http('a', { headers: { x: 'y' } }), paths.http('good'), paths.http('new')]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.countRequests('a', 'good', 'new')).toEqual([1, 1, 1]);
    expect(paths.listKeys('good')).toEqual(paths.listKeys('bad'));
  });

  test.concurrent('a delivered response is not repeated when it is moved, removed and restored', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const [a, bad] = [paths.http('a'), paths.http('bad')];
    const id = await startRetrying('moved', paths, [a, bad]);
    await save('moved', [paths.http('first'), bad, a]);
    await paths.waitForRequest('first');
    await save('moved', [paths.http('first'), paths.http('second'), bad]);
    await paths.waitForRequest('second');
    await save('moved', [bad, a]);
    paths.statuses.bad = 200;
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.countRequests('a', 'first', 'second')).toEqual([1, 1, 1]);
    expect(new Set(['a', 'bad', 'first', 'second'].flatMap(paths.listKeys)).size).toBe(4);
  });

  test.concurrent.for([
    ['converted', CSV],
    ['passed-through', {}],
  ] as const)('a new when over records sees the records of %s input', async ([name, formats], { expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying(name, paths, [paths.http('bad')], formats);
    const createCondition = (qty: number) => ({
      when: `records.length === 2 && records.some((r) => r.qty === ${qty})`,
    });
    await save(name, [paths.http('match', createCondition(2)), paths.http('other', createCondition(3))], CSV);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect([paths.listBodies('match'), paths.listBodies('other')]).toEqual([[paths.listBodies('bad')[0]], []]);
  });

  /** Saves each of `edits` while a job awaits its retry at the path `bad`, and then lets the job succeed. */
  async function saveBetweenAttempts(name: string, paths, responses: unknown[], edits: object[]) {
    const id = await startRetrying(name, paths, responses, { ...CSV, retry: { delay: '1h', maxDelay: '1h' } });
    await waitUntil(
      () => cluster.getJob(id),
      ({ history }) => {
        if (history.length === 0) throw new Error('the first attempt has not ended');
      },
    );
    paths.statuses.bad = 200;
    for (const edit of edits) await cluster.save({ name, ...CSV, ...edit });
    await cluster.api('POST', `/jobs/${id}/retry?force=true`);
    await waitForJobStatus(cluster, id, 'succeeded');
  }

  test.concurrent.for([
    ['appended', ['good'], ['good', 'new'], { a: 1, good: 1, new: 1 }],
    ['prepended', ['bad'], ['new', 'bad'], { a: 1, bad: 2, new: 1 }],
    ['reordered', ['x', 'bad'], ['bad', 'x'], { a: 1, bad: 2, x: 0 }],
    ['restored', ['x', 'bad'], ['a', 'x', 'bad'], { a: 1, bad: 2, x: 1 }],
  ] as const)('a job follows two saves in a row, %s', async ([name, first, second, expected], { expect }) => {
    const paths = await startPaths({ bad: 500 });
    const edits = [first, second].map((names) => ({ responses: names.map((path) => paths.http(path)) }));
    await saveBetweenAttempts(`two-saves-${name}`, paths, [paths.http('a'), paths.http('bad')], edits);
    expect(paths.countRequests(...Object.keys(expected))).toEqual(Object.values(expected));
  });

  test.concurrent.for([
    ['field', { steps: [{ set: { n: 'record.qty' } }] }, 'records.some((r) => r.n === 1)'],
    ['variable', { steps: [{ vars: { kind: '"order"' } }] }, 'vars.kind === "order"'],
    ['type', { read: { format: 'csv', columns: { qty: 'text' } } }, 'records[0].qty === "1"'],
  ] as const)('a new when sees the %s that was saved with it', async ([name, edit, when], { expect }) => {
    const paths = await startPaths({ bad: 500 });
    const responses = [paths.http('match', { when }), paths.http('other', { when: `!(${when})` })];
    await saveBetweenAttempts(`new-${name}`, paths, [paths.http('bad')], [{ ...edit, responses }]);
    expect([paths.listBodies('match'), paths.listBodies('other')]).toEqual([paths.listBodies('bad'), []]);
  });

  test.concurrent('a new each makes one job for each record, with ids that are free', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    await cluster.save({ name: 'whole' }, { name: 'line' });
    const whole = { type: 'profile', profile: 'whole' };
    const id = await startRetrying('each', paths, [whole, paths.http('bad')], CSV);
    const line = { type: 'profile', profile: 'line' };
    await save('each', [{ ...line, each: true }, line, whole], CSV);
    await waitForJobStatus(cluster, id, 'succeeded');
    await waitForJobCounts(cluster, 'line', { succeeded: 3 });
    const jobs = (await cluster.listJobs(`root=${id}`)).map((job) => `${job.id.slice(id.length)} ${job.profile}`);
    expect(jobs.sort()).toEqual([' each', '.1 whole', '.3-1 line', '.3-2 line', '.4 line']);
    expect(JSON.parse(await cluster.getPayload(`${id}.3-2`))).toEqual({ id: 'B', qty: 2 });
  });

  test.concurrent('a new own format has the records of the output, and no script runs again', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const rest = { ...CSV, steps: [{ script: "return { n: await state.increment('edits') }" }] };
    const id = await startRetrying('rewritten', paths, [paths.http('bad')], rest);
    await save('rewritten', [paths.http('bad', { write: { format: 'jsonl' } })], rest);
    await waitUntil(
      () => paths.listBodies('bad').at(-1),
      (body) => expect(body).toBe('{"n":1}\n{"n":2}\n'),
    );
    paths.statuses.bad = 200;
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.listKeys('bad')).toHaveLength(2);
  });

  test.concurrent(
    'a request that may have arrived keeps its key and bytes, also when retried manually',
    async ({ expect }) => {
      const paths = await startPaths({ bad: 'hang' });
      const options = { timeout: '1s', steps: [{ set: { random: 'uuid()' } }] };
      const id = await startRetrying('in-doubt', paths, [paths.http('bad', options)], {
        ...CSV,
        retry: { attempts: 1 },
      });
      await waitForJobStatus(cluster, id, 'failed');
      paths.statuses.bad = 200;
      await save('in-doubt', [paths.http('new'), paths.http('bad', { write: { format: 'csv' } })], CSV);
      await cluster.api('POST', `/jobs/${id}/retry`);
      await waitForJobStatus(cluster, id, 'succeeded');
      const [first, ...later] = paths.listBodies('bad');
      expect([later, paths.listKeys('bad').length, paths.countRequests('new')]).toEqual([[first], 1, [1]]);
    },
  );

  test.concurrent('a job that is converted again gives no response the key of another', async ({ expect }) => {
    const paths = await startPaths({ bad: 400 });
    const id = await startRetrying('restarted', paths, [paths.http('bad')], CSV);
    await waitForJobStatus(cluster, id, 'failed');
    await save('restarted', [paths.http('new'), paths.http('bad')], CSV);
    paths.statuses.bad = 200;
    await cluster.api('POST', `/jobs/${id}/retry`);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.listKeys('bad')).toHaveLength(1);
    expect(paths.listKeys('new')).not.toEqual(paths.listKeys('bad'));
  });

  test.concurrent('a job that was refused is converted again by a manual retry, with a new key', async ({ expect }) => {
    const paths = await startPaths({ bad: 400 });
    const id = await startRetrying('remapped', paths, [paths.http('bad')], CSV);
    await waitForJobStatus(cluster, id, 'failed');
    await save('remapped', [paths.http('bad')], { ...CSV, steps: [{ map: 'record.id' }] });
    paths.statuses.bad = 200;
    await cluster.api('POST', `/jobs/${id}/retry`);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect([JSON.parse(paths.listBodies('bad')[1]), paths.listKeys('bad').length]).toEqual([['A', 'B'], 2]);
  });

  test.concurrent('a retyped response gets the stored output under the name of its format', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying('retyped', paths, [paths.http('bad', { id: 'out' })], CSV);
    await save('retyped', [{ type: 'file', id: 'out', directory: 'retyped' }], { ...CSV, write: { format: 'csv' } });
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(await cluster.readDirectory('retyped')).toEqual({ 'in.json': paths.listBodies('bad')[0] });
  });

  test.concurrent('a new reference sees the reply of the response that now has that id', async ({ expect }) => {
    const paths = await startPaths({ a: 201, b: 202, bad: 500 });
    const id = await startRetrying('replies', paths, [paths.http('a'), paths.http('b'), paths.http('bad')]);
    await save('replies', [paths.http('b'), paths.http('got-${responses.http.reply.status}')]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.countRequests('a', 'b', 'got-202')).toEqual([1, 1, 1]);
  });

  test.concurrent('a response that was skipped follows its corrected when', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying('reopened', paths, [paths.http('a', { when: 'false' }), paths.http('bad')]);
    await save('reopened', [paths.http('a', { when: 'true' })]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect(paths.countRequests('a')).toEqual([1]);
  });

  test.concurrent.for(['profile', 'connection'])(
    'a save of the %s between two responses redirects the second',
    async (kind, { expect }) => {
      const answer = Promise.withResolvers<number>();
      const paths = await startPaths({ bad: answer.promise });
      const name = `running-${kind}`;
      const saveConnection = (path: string) =>
        cluster.api(
          'PUT',
          `/connections/${name}`,
          JSON.stringify({ name, type: 'http', options: { url: paths.http(path).url } }),
        );
      await saveConnection('old');
      const id = await startRetrying(name, paths, [paths.http('bad'), { type: 'http', connection: name }]);
      await (kind === 'profile' ? save(name, [paths.http('bad'), paths.http('new')]) : saveConnection('new'));
      answer.resolve(200);
      expect(await waitForJobStatus(cluster, id, 'succeeded')).toMatchObject({ attempts: 1 });
      expect(paths.countRequests('bad', 'old', 'new')).toEqual([1, 0, 1]);
    },
  );

  test.concurrent('jobs that wait for a target that is down go to its replacement', async ({ expect }) => {
    const paths = await startPaths({ bad: 503 });
    await startRetrying('outage', paths, [paths.http('a'), paths.http('bad')]);
    await cluster.submit('outage', ROWS);
    await paths.waitForRequest('a', 2);
    await save('outage', [paths.http('good')]);
    await waitForJobCounts(cluster, 'outage', { succeeded: 2 });
    expect(paths.countRequests('a', 'good')).toEqual([2, 2]);
  });

  test.concurrent.for(['re-pointed', 'removed'])(
    'a staged file whose response is %s never appears there',
    async (edit, { expect }) => {
      const name = `staged-${edit}`;
      const createFileTarget = (directory: string) => ({
        type: 'file',
        directory: `${name}/${directory}`,
        conflict: 'overwrite',
      });
      // A directory of the file's name makes the rename fail once the file is staged.
      await cluster.putFile(`${name}/old/in.csv/obstacle`, '');
      const rest = edit === 'removed' ? [createFileTarget('new')] : [];
      await save(name, [createFileTarget('old'), ...rest]);
      const id = await cluster.submit(name, ROWS, 'name=in.csv');
      await waitUntil(
        () => cluster.getJob(id),
        ({ history }) => expect(history).not.toEqual([]),
      );
      await save(name, [createFileTarget('new')]);
      await waitForJobStatus(cluster, id, 'succeeded');
      expect([await cluster.readDirectory(`${name}/old`), await cluster.readDirectory(`${name}/new`)]).toEqual([
        {},
        { 'in.csv': ROWS },
      ]);
    },
  );

  test.concurrent('a deleted profile delivers nothing more', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const id = await startRetrying('deleted', paths, [paths.http('bad')]);
    await cluster.api('DELETE', '/profiles/deleted');
    expect((await waitForJobStatus(cluster, id, 'failed')).error.message).toContain('there is no profile "deleted"');
  });

  test.concurrent('a replay of one response follows that response', async ({ expect }) => {
    const paths = await startPaths();
    await save('replayed', [paths.http('a'), paths.http('bad')]);
    const original = await cluster.run('replayed', 'x');
    paths.statuses.bad = 500;
    const { id } = await cluster.api('POST', `/jobs/${original.id}/replay?response=2`);
    await paths.waitForRequest('bad', 2);
    await save('replayed', [
      paths.http('a', { method: 'PUT' }),
      { type: 'file', directory: 'replayed' },
      paths.http('good'),
    ]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect([paths.countRequests('a', 'good'), await cluster.readDirectory('replayed')]).toEqual([[1, 1], {}]);
  });

  test.concurrent(
    'an output that was for nobody gets real control numbers when an edit delivers it',
    async ({ expect }) => {
      const paths = await startPaths();
      const formats = { read: CSV.read, steps: [{ map: { id: 'record.id' } }], write: { ...X12, recipient: 'EDITED' } };
      await save('numbers', [{ type: 'profile', profile: 'numbers-line', each: true }], formats);
      await setSwitch('numbers', 'profile', 'disable');
      const id = await cluster.submit('numbers', ROWS);
      await waitUntilBlocked(id, 'profile');
      await save('numbers', [paths.http('whole')], formats);
      await waitForJobStatus(cluster, id, 'succeeded');
      expect(paths.listBodies('whole').map((body) => Number(body.split('*')[13]))).toEqual([3]);
    },
  );

  test.concurrent('an edit does not deliver the interchanges of two recipients to one target', async ({ expect }) => {
    const paths = await startPaths({ bad: 500 });
    const formats = {
      read: CSV.read,
      steps: [{ map: { id: 'record.id', interchange: { recipient: "'PARTNER' + record.id" } } }],
      write: X12,
    };
    const id = await startRetrying('recipients', paths, [paths.http('bad', { write: { format: 'json' } })], formats);
    await save('recipients', [paths.http('whole')], formats);
    expect((await waitForJobStatus(cluster, id, 'failed')).error.message).toContain('multipleRecipients');
    expect(paths.countRequests('whole')).toEqual([0]);
  });

  test.concurrent('a switch stays with its target through a removal and a rollback', async ({ expect }) => {
    const [a, b, c] = ['a', 'b', 'c'].map((name) => ({ type: 'file', directory: `switched/${name}` }));
    await save('switched', [a, b, c]);
    await setSwitch('switched', 'file_2', 'disable');
    const waiting = await cluster.submit('switched', 'x', 'name=waiting');
    await waitUntilBlocked(waiting, 'file_2');

    await save('switched', [b, c]);
    expect(await listOffIds('switched')).toEqual(['file']);
    await waitUntilBlocked(waiting, 'file');

    await save('switched', [c]);
    await waitForJobStatus(cluster, waiting, 'succeeded');
    expect(await listOffIds('switched')).toEqual([]);

    await cluster.api('POST', '/profiles/switched/rollback');
    const later = await cluster.submit('switched', 'x', 'name=later');
    await waitUntilBlocked(later, 'file');
    expect(await cluster.readDirectory('switched/b')).toEqual({});
    await setSwitch('switched', 'file', 'enable');
    await waitForJobStatus(cluster, later, 'succeeded');
    const names = await Promise.all(
      [a, b, c].map(async ({ directory }) => Object.keys(await cluster.readDirectory(directory))),
    );
    expect(names).toEqual([['waiting'], ['later'], ['later', 'waiting']]);
  });

  test.concurrent('a job leaves a switch when its response no longer applies', async ({ expect }) => {
    const paths = await startPaths();
    await save('excluded', [paths.http('off'), paths.http('on')]);
    await setSwitch('excluded', 'http', 'disable');
    const id = await cluster.submit('excluded', 'x');
    await waitUntilBlocked(id, 'http');
    await save('excluded', [paths.http('off', { when: 'false' }), paths.http('on')]);
    await waitForJobStatus(cluster, id, 'succeeded');
    expect([paths.countRequests('off', 'on'), await listOffIds('excluded')]).toEqual([[0, 1], ['http']]);
  });

  test.concurrent('a replay on an earlier version obeys the switch of its target', async ({ expect }) => {
    const paths = await startPaths();
    await save('pinned', [paths.http('a'), paths.http('b')]);
    const original = await cluster.run('pinned', 'x');
    await save('pinned', [paths.http('b')]);
    await setSwitch('pinned', 'http', 'disable');
    const { id } = await cluster.api('POST', `/jobs/${original.id}/replay?version=original`);
    await waitUntilBlocked(id, 'http');
    expect(paths.countRequests('a', 'b')).toEqual([2, 1]);
  });

  test.concurrent('only an edit of enabled switches a profile', async ({ expect }) => {
    const isEnabled = async () => (await cluster.api('GET', '/profiles/paused')).enabled;
    await cluster.save({ name: 'paused', enabled: true });
    await cluster.api('POST', '/profiles/paused/disable');
    expect((await cluster.save({ name: 'paused', enabled: true })).results).toMatchObject([{ result: 'unchanged' }]);
    await cluster.api('PUT', '/profiles/paused', 'enabled: true\ndescription: edited');
    expect(await isEnabled()).toBe(false);
    await cluster.save({ name: 'paused' });
    await cluster.api('POST', '/profiles/paused/rollback');
    expect(await isEnabled()).toBe(false);

    await cluster.save({ name: 'paused', enabled: false });
    await cluster.api('POST', '/profiles/paused/enable');
    await cluster.save({ name: 'paused', enabled: false, description: 'edited' });
    expect(await isEnabled()).toBe(true);
    await cluster.save({ name: 'paused' });
    await cluster.save({ name: 'paused', enabled: false });
    expect(await isEnabled()).toBe(false);
    await cluster.save({ name: 'paused', enabled: true });
    expect(await isEnabled()).toBe(true);
  });
});
