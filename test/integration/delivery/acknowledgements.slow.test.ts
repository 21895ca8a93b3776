import { describe, expect, test } from 'vitest';
import { waitForJobStatus, shareCluster, startTarget } from '../../support/shared-cluster.ts';
import { DATABASES } from '../../support/cluster.ts';

const READ = { format: 'edifact', messages: { ORDERS: ['BGM+220+{number}'] } };
const LENIENT_READ = { ...READ, unmatched: 'keep' };
const FAST_RETRY = { attempts: 2, delay: '10ms' };

const createOrder = (partner, body = 'BGM+220+PO-3') =>
  `UNB+UNOC:3+${partner}+MILL+270131:0915+77'UNH+1+ORDERS:D:96A:UN'${body}'UNT+${body.split("'").length + 2}+1'UNZ+1+77'`;
const createInvalidOrder = (partner) => createOrder(partner, "BGM+220+PO-3'FTX+AAI");
const getControlNumber = (text) => Number(/UNZ\+\d+\+(\d+)/.exec(text)![1]);
const getWriteOptions = (recipient, documentCode = '231') => ({
  format: 'edifact',
  sender: 'MILL',
  recipient,
  version: 'D:96A:UN',
  messages: { ORDRSP: [`BGM+${documentCode}+{number}`] },
});

describe.each(DATABASES)('on %s', (database) => {
  let cluster;
  shareCluster({ database, workers: 1 }, async (started) => {
    cluster = started;
    await cluster.save({ name: 'outbox' });
  });

  const saveReceiver = (name, options = {}) =>
    cluster.save({ name, read: READ, write: { format: 'json' }, acknowledge: { profile: 'outbox' }, ...options });
  const requestAction = (id, action) => cluster.fetch(`/api/jobs/${id}/${action}`, { method: 'POST' });

  async function retryJob(id, status, query = '') {
    await cluster.api('POST', `/jobs/${id}/retry${query}`);
    await waitForJobStatus(cluster, id, status);
  }

  /** Resolves with the documents in the chain of the job `root`. */
  async function getAcknowledgements(root) {
    const jobs = await cluster.listJobs(`root=${root}&profile=outbox`);
    return Promise.all(jobs.map(({ id }) => cluster.getPayload(id, 'input')));
  }

  describe('an acknowledgement', () => {
    const createFailingHttpOptions = (url) => ({ retry: FAST_RETRY, steps: [{ http: { url, into: 'stock' } }] });
    test.each([
      ['step', () => ({ steps: [{ validate: "record.number === 'none'" }] })],
      ['timeout', () => ({ timeout: '1s', steps: [{ script: 'await new Promise(() => {})' }] })],
      ['service', createFailingHttpOptions],
      ['condition', () => ({ responses: [{ type: 'file', directory: 'out', when: 'number(input.name) > 0' }] })],
    ])('accepts valid input once, although a %s fails each attempt', async (name, getOptions) => {
      await saveReceiver(name, getOptions((await startTarget(() => 500)).url));
      const { id, status } = await cluster.run(name, createOrder(name), 'name=order.edi');
      expect(status).toBe('failed');
      const acknowledgements = await getAcknowledgements(id);
      expect(acknowledgements).toEqual([expect.stringContaining(`UCI+77+${name}+MILL+7'`)]);

      await retryJob(id, 'failed');
      await saveReceiver(name, { steps: [{ map: { number: 'record.number' } }], write: getWriteOptions(name) });
      await retryJob(id, 'succeeded');
      expect(await getAcknowledgements(id)).toEqual(acknowledgements);
      expect([acknowledgements[0], await cluster.getPayload(id)].map(getControlNumber)).toEqual([1, 2]);
    });

    test('is not repeated by the replay of a job, of its parent or of a replay', async () => {
      await saveReceiver('replayed');
      await cluster.save({ name: 'parent', responses: [{ type: 'profile', profile: 'replayed' }] });
      const { id } = await cluster.run('parent', createOrder('replayed'));
      await waitForJobStatus(cluster, `${id}.1`, 'succeeded');
      expect(await getAcknowledgements(id)).toHaveLength(1);
      for (const [original, step] of [
        [id, '.1'],
        [`${id}.1`, ''],
      ]) {
        for (let round = 0, replayId = original; round < 2; round++) {
          ({ id: replayId } = await cluster.api('POST', `/jobs/${replayId}/replay?force=true`));
          await waitForJobStatus(cluster, replayId + step, 'succeeded');
          expect(await getAcknowledgements(replayId)).toEqual([]);
        }
      }
    });

    test('is sent by the replay of a job that was cancelled before it ran', async () => {
      await saveReceiver('cancelled');
      const headers = { 'yardmaster-delay': '1h' };
      const { id } = await cluster.api('POST', '/profiles/cancelled/jobs', createOrder('cancelled'), headers);
      await cluster.api('POST', `/jobs/${id}/cancel`);
      const replay = await cluster.api('POST', `/jobs/${id}/replay`);
      await waitForJobStatus(cluster, replay.id, 'succeeded');
      expect(await getAcknowledgements(replay.id)).toHaveLength(1);
    });

    test('that rejects the input makes its retry and its replay need confirmation', async () => {
      await saveReceiver('rejected');
      const { id } = await cluster.run('rejected', createInvalidOrder('rejected'));
      const acknowledgements = await getAcknowledgements(id);
      expect(acknowledgements).toEqual([expect.stringContaining('UCI+77+rejected+MILL+4')]);
      await retryJob(id, 'failed', '?force=true');
      await saveReceiver('rejected', { read: LENIENT_READ });
      for (const action of ['retry', 'replay']) {
        const response = await requestAction(id, action);
        expect([response.status, (await response.json()).detail]).toEqual([409, expect.stringMatching(/partner may/)]);
      }
      await retryJob(id, 'succeeded', '?force=true');
      expect(await getAcknowledgements(id)).toEqual(acknowledgements);
    });

    test('that rejects one message needs no confirmation for a retry that only delivers the others', async () => {
      const target = await startTarget((_request, count) => (count === 1 ? 400 : 200));
      await cluster.save({ name: 'rejects' });
      await saveReceiver('partial', {
        rejects: { profile: 'rejects' },
        responses: [{ type: 'http', url: target.url }],
      });
      const { id } = await cluster.run('partial', createOrder('partial') + createInvalidOrder('partial'));
      expect((await requestAction(id, 'replay')).status).toBe(409);
      await retryJob(id, 'succeeded');
      expect((await getAcknowledgements(id)).map(getControlNumber).sort((a, b) => a - b)).toEqual([1, 2]);
    });
  });

  describe('the control number of an output that failed to be delivered', () => {
    const saveSender = (name, options) =>
      cluster.save({ name, read: { format: 'json' }, retry: FAST_RETRY, ...options });

    test('stays with the same bytes after a temporary error', async () => {
      const target = await startTarget((_request, count) => (count <= 4 ? 500 : 200));
      await saveSender('uncertain', {
        write: getWriteOptions('uncertain'),
        responses: [{ type: 'http', url: target.url }],
      });
      const { id } = await cluster.run('uncertain', { number: '1' });
      await retryJob(id, 'failed');
      await retryJob(id, 'succeeded');
      expect(target.requests.map(({ body }) => body)).toEqual(Array(5).fill(await cluster.getPayload(id)));
    });

    test.each(['profile', 'table'])('is not given to a new conversion after an edit of the %s', async (kind) => {
      const name = `edited-${kind}`;
      const target = await startTarget((_request, count) => (count <= 2 ? 500 : 200));
      const saveTable = (article) => cluster.api('PUT', `/tables/${name}`, `code,article\n1,${article}\n`);
      const saveProfile = (documentCode) =>
        saveSender(name, {
          steps: [{ map: { number: `lookup('${name}', record.number)` } }],
          write: getWriteOptions(name, documentCode),
          responses: [{ type: 'http', url: target.url }],
        });
      await saveTable('OLD');
      await saveProfile('231');
      const { id } = await cluster.run(name, { number: '1' });
      await (kind === 'table' ? saveTable('NEW') : saveProfile('232'));
      await retryJob(id, 'succeeded');
      expect(target.requests.map(({ body }) => getControlNumber(body))).toEqual([1, 1, 2]);
      expect(target.requests[2].body).toContain(kind === 'table' ? 'BGM+231+NEW' : 'BGM+232+OLD');
    });

    test('is not given to a new conversion by a script after a permanent refusal', async () => {
      const target = await startTarget((_request, count) => (count === 1 ? 400 : 200));
      await saveSender('refused', {
        steps: [{ script: 'return { number: String(Math.floor(performance.now())) };' }],
        write: getWriteOptions('refused'),
        responses: [{ type: 'http', url: target.url }],
      });
      await retryJob((await cluster.run('refused', { number: '1' })).id, 'succeeded');
      expect(target.requests.map(({ body }) => getControlNumber(body))).toEqual([1, 2]);
    });

    test('leaves no gap if the output never left', async () => {
      const saveProfile = (directory) =>
        saveSender('unsent', { write: getWriteOptions('unsent'), responses: [{ type: 'file', directory }] });
      await cluster.putFile('regular-file', '');
      await saveProfile('regular-file/out');
      const { id, status } = await cluster.run('unsent', { number: '1' });
      expect(status).toBe('failed');
      await saveProfile('unsent');
      await retryJob(id, 'succeeded');
      expect(Object.values(await cluster.readDirectory('unsent')).map(getControlNumber)).toEqual([1]);
    });

    test('is not given to a response that takes the index of a delivered one', async () => {
      const target = await startTarget(({ url }) => (url === '/broken' ? 400 : 200));
      const getResponse = (id, path, documentCode) => ({
        id,
        type: 'http',
        url: `${target.url}/${path}`,
        write: getWriteOptions('moved', documentCode),
      });
      const write = { format: 'json' };
      await saveSender('moved', {
        write,
        responses: [getResponse('first', 'a', '1'), getResponse('second', 'broken', '2')],
      });
      const { id } = await cluster.run('moved', { number: '1' });
      await saveSender('moved', { write, responses: [getResponse('second', 'b', '3')] });
      await retryJob(id, 'succeeded');
      expect(target.requests.map(({ url, body }) => [url, getControlNumber(body)])).toEqual([
        ['/a', 1],
        ['/broken', 2],
        ['/b', 3],
      ]);
    });
  });
});
