import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { BucketBlobs } from '../../../packages/connectors/src/filesystem/s3/blobs.ts';
import { s3 } from '../../../packages/connectors/src/filesystem/s3/connector.ts';
import { startS3Stub } from './support/s3-stub.ts';

const LARGE_BODY = 'x'.repeat(9_000_000);

test.each([{}, { 'box/archive/a.csv': 'old' }])(
  'an object that cannot be deleted is archived once, beside %j',
  async (earlier) => {
    let isDeleteAllowed = false;
    const bucket = await startS3Stub(({ method }) =>
      method === 'DELETE' && !isDeleteAllowed ? [403, 'AccessDenied'] : undefined,
    );
    for (const [key, text] of Object.entries({ ...earlier, 'box/a.csv': 'new' })) bucket.putObject(key, text);
    const agentHost = new MemoryAgentHost();
    for (let round = 0; round < 3; round++) {
      agentHost.problem = null;
      const run = agentHost.start(s3.agent, bucket.options);
      await run.until(() => agentHost.problem);
      expect(agentHost.problem).toContain('cannot be archived');
      await run.stop();
    }
    isDeleteAllowed = true;
    agentHost.start(s3.agent, bucket.options);
    await expect.poll(() => Object.keys(bucket.readObjects())).not.toContain('box/a.csv');
    expect(Object.values(bucket.readObjects())).toEqual([...Object.values(earlier), 'new']);
    expect(agentHost.jobs).toHaveLength(1);
  },
);

describe('a server that rejects conditional writes', () => {
  async function startServer() {
    const state = { refusedCount: 0 };
    const bucket = await startS3Stub(({ method, headers }) => {
      if (method === 'GET' || !(headers['if-none-match'] ?? headers['if-match'])) return undefined;
      state.refusedCount++;
      return [501, 'NotImplemented'];
    });
    return { ...bucket, state };
  }

  test.each(['rename', 'overwrite'])('gets none with "conditionalWrites: false" and conflict %s', async (conflict) => {
    const { options, state, readObjects } = await startServer();
    const deliveryHost = new MemoryDeliveryHost();
    for (const body of ['1', LARGE_BODY]) {
      await deliveryHost.deliver(
        s3.response,
        { ...options, conflict, conditionalWrites: false },
        { body, fileName: 'a.csv' },
      );
    }
    expect(state.refusedCount).toBe(0);
    expect(Object.keys(readObjects())).toEqual(conflict === 'rename' ? ['box/a.csv', 'box/a-2.csv'] : ['box/a.csv']);
  });

  test('works by default, after one rejection', async () => {
    const { options, state, readObjects } = await startServer();
    const deliveryHost = new MemoryDeliveryHost();
    for (const body of ['1', '2']) await deliveryHost.deliver(s3.response, options, { body, fileName: 'a.csv' });
    expect(readObjects()).toEqual({ 'box/a.csv': '1', 'box/a-2.csv': '2' });
    expect(state.refusedCount).toBe(1);
  });

  test('lets the agent delete', async () => {
    const { options, putObject, readObjects } = await startServer();
    putObject('box/a.csv', '1');
    new MemoryAgentHost().start(s3.agent, options);
    await expect.poll(readObjects).toEqual({ 'box/archive/a.csv': '1' });
  });
});

test('a bucket with Object Lock gets a checksum with each object, part and payload', async () => {
  const { options, readObjects } = await startS3Stub(({ method, headers }, body) =>
    method === 'PUT' && headers['content-md5'] !== hash('md5', body, 'base64') ? [400, 'InvalidRequest'] : undefined,
  );
  const { directory: _directory, ...connection } = options;
  await new BucketBlobs(s3.connection.options.parse(connection)).write(
    'payload',
    ReadableStream.from([Buffer.from('12')]),
  );
  const deliveryHost = new MemoryDeliveryHost();
  for (const body of ['', '1', LARGE_BODY]) await deliveryHost.deliver(s3.response, options, { body });
  expect(Object.values(readObjects()).map((text) => text.length)).toEqual([2, 0, 1, LARGE_BODY.length]);
});

test.each([{}, { 'box/a.csv': '0' }])(
  'the delayed upload of a worker that lost its job overwrites nothing, from %j',
  async (earlier) => {
    let beforePut: (() => Promise<unknown>) | undefined;
    const bucket = await startS3Stub(async ({ method }) => void (method === 'PUT' && (await beforePut?.())));
    for (const [key, text] of Object.entries(earlier)) bucket.putObject(key, text);
    const deliveryHost = new MemoryDeliveryHost();
    const createJob = (body: string) =>
      deliveryHost.job(s3.response, { ...bucket.options, conflict: 'overwrite' }, { body, fileName: 'a.csv' });
    const frozen = createJob('1');
    beforePut = async () => {
      beforePut = undefined;
      await frozen.deliver();
      await createJob('2').deliver();
    };
    await expect(frozen.deliver()).rejects.toThrow('gone to another worker');
    expect(bucket.readObjects()).toEqual({ 'box/a.csv': '2' });
  },
);

test('concurrent overwrites of one key all succeed', async () => {
  const { options, readObjects } = await startS3Stub();
  const deliveryHost = new MemoryDeliveryHost();
  const deliver = () =>
    deliveryHost.deliver(s3.response, { ...options, conflict: 'overwrite' }, { body: '1', fileName: 'a.csv' });
  await Promise.all(Array.from({ length: 10 }, deliver));
  expect(readObjects()).toEqual({ 'box/a.csv': '1' });
});

test.each([
  [[507, 'XMinioStorageFull'], { down: true, full: true }],
  [[403, 'QuotaExceeded'], { down: true, full: true }],
  [[400, 'XMinioAdminBucketQuotaExceeded', 'Bucket quota exceeded'], { down: true, full: true }],
  [[403, 'AccessDenied', 'Cannot upload files, storage cap exceeded.'], { down: true, full: true }],
  [[503, 'SlowDown'], { down: true }],
  [[403, 'AccessDenied'], undefined],
])('the response %j has the retry info %j', async (rejection, advice) => {
  const { options } = await startS3Stub(({ method }) => (method === 'PUT' ? rejection : undefined));
  const error = await new MemoryDeliveryHost().deliver(s3.response, options, { body: '1' }).catch((error) => error);
  expect([error.message, error.advice]).toEqual([expect.stringContaining(rejection[1]), advice]);
});
