import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { s3 } from '../../../packages/connectors/src/filesystem/s3/connector.ts';
import { startS3 } from './support/file-servers.ts';
import { defineFileSystemScenarios, type TestDirectory } from './support/filesystem-scenarios.ts';
import { startTcpProxy } from './support/tcp-proxy.ts';
import { isProgramMissing } from '../../support/servers.ts';

const signIn = (options) => s3.connection.test(s3.connection.options.parse(options), new AbortController().signal);

describe.skipIf(isProgramMissing('S3', 'weed', 'openssl'))('S3 with SeaweedFS', () => {
  let server: Awaited<ReturnType<typeof startS3>>;
  beforeAll(async () => {
    server = await startS3();
  });
  afterAll(() => server?.stop());

  function open(): TestDirectory {
    const { client } = server;
    const options = { ...server.options, directory: randomUUID() };
    const Prefix = `${options.directory}/`;
    const getLocation = (path: string) => ({ Bucket: options.bucket, Key: Prefix + path });
    const read = async (path: string) => [
      path,
      await (await client.getObject(getLocation(path))).Body!.transformToString(),
    ];
    return {
      options,
      network: {
        port: server.port,
        getOptionsForPort: (port) => ({ ...options, endpoint: `http://127.0.0.1:${port}` }),
      },
      write: (files) =>
        Promise.all(
          Object.entries(files).map(([path, text]) =>
            client.putObject({ ...getLocation(path), Body: Buffer.from(text) }),
          ),
        ),
      async readFiles() {
        const { Contents = [] } = await client.listObjectsV2({ Bucket: options.bucket, Prefix });
        const paths = Contents.map(({ Key }) => Key!.slice(Prefix.length)).filter((path) => !/(^|\/)$/.test(path));
        return Object.fromEntries(await Promise.all(paths.map(read)));
      },
      remove: (path) => client.deleteObject(getLocation(path)),
    };
  }

  // Large enough for three parts.
  defineFileSystemScenarios({ ...s3, open, objects: true, largeText: 20_000_000 });

  test('reads a listing of several pages', async () => {
    const testDirectory = open();
    const others = Array.from({ length: 1001 }, (_, index) => [`${index}.xml`, '']);
    await testDirectory.write(Object.fromEntries([...others, ['last.csv', '1']]));
    const agentHost = new MemoryAgentHost();
    await agentHost.start(s3.agent, { ...testDirectory.options, pattern: '*.csv' }).jobs(1);
    expect(agentHost.jobs[0].info.name).toBe('last.csv');
  });

  test('gives each object its media type and the key of its delivery', async () => {
    const { options } = open();
    const job = new MemoryDeliveryHost().job(s3.response, options, {
      body: '1',
      fileName: 'a.csv',
      mediaType: 'text/csv',
    });
    await job.deliver();
    const head = await server.client.headObject({ Bucket: options.bucket, Key: `${options.directory}/a.csv` });
    expect(head).toMatchObject({ ContentType: 'text/csv', Metadata: { 'yardmaster-key': job.key } });
  });

  test('relies on conditional writes with "conditionalWrites: true"', async () => {
    const testDirectory = open();
    await testDirectory.write({ 'a.csv': 'old' });
    const job = new MemoryDeliveryHost().job(
      s3.response,
      { ...testDirectory.options, conditionalWrites: true },
      { body: '1', fileName: 'a.csv' },
    );
    let successor: Promise<unknown> | undefined;
    await job.deliver({ afterStage: () => (successor ??= job.deliver()) }).catch(() => {});
    await successor;
    expect(await testDirectory.readFiles()).toEqual({ 'a.csv': 'old', 'a-1.csv': '1' });
  });

  test('verifies the certificate', async () => {
    const { endpoint, ca } = server.https;
    await expect(signIn({ ...server.options, endpoint })).rejects.toThrow('self-signed certificate');
    expect(await signIn({ ...server.options, endpoint, tls: { ca } })).toBe(`Listed ${endpoint}/orders/`);
  });

  test('names a wrong secret, a missing bucket and missing credentials', async () => {
    await expect(signIn({ ...server.options, secretAccessKey: 'wrong' })).rejects.toThrow('SignatureDoesNotMatch');
    await expect(signIn({ ...server.options, bucket: 'missing' })).rejects.toThrow('NoSuchBucket');
    await expect(signIn({ ...server.options, accessKeyId: undefined })).rejects.toThrow('needs credentials');
  });

  test('times out on an unresponsive server', async () => {
    const network = await startTcpProxy(server.port);
    network.dropTraffic();
    const endpoint = `http://127.0.0.1:${network.port}`;
    await expect(signIn({ ...server.options, endpoint, timeout: '200ms' })).rejects.toThrow(/timed out|within/);
  });
});
