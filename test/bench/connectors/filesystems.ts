import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs/promises';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { promisify } from 'node:util';
import { Client as Ftp } from 'basic-ftp';
import ssh2 from 'ssh2';
import { fileAgent } from '../../../packages/connectors/src/filesystem/local/agent.ts';
import { fileResponse } from '../../../packages/connectors/src/filesystem/local/response.ts';
import { ftp } from '../../../packages/connectors/src/filesystem/ftp/connector.ts';
import { s3 } from '../../../packages/connectors/src/filesystem/s3/connector.ts';
import { sftp } from '../../../packages/connectors/src/filesystem/sftp/connector.ts';
import { startFtp, startS3, startSftp } from '../../system/connectors/support/file-servers.ts';
import { createTestDirectory } from '../../system/connectors/support/filesystem-scenarios.ts';
import { createTempDirectory } from '../../support/servers.ts';
import { compareThroughput, runConcurrently, type Endpoint } from './compare-throughput.ts';

/** A bare library's file operations. `write` renames a temporary file, so that it is atomic. */
interface FileOperations {
  concurrency?: number;
  list(directory: string): Promise<string[]>;
  write(path: string, text: string, slot: number): Promise<unknown>;
  /** Reads and deletes a file, and resolves with its size. */
  take(path: string, slot: number): Promise<number>;
  close?(): unknown;
}

function createDirectoryEndpoint(options: { directory: string }, connect: () => Promise<FileOperations>): Endpoint {
  const resolvePath = (name) => `${options.directory}/${name}`;
  return {
    options,
    agentOptions: { after: 'delete', stableFor: '0s' },
    async send(texts) {
      const operations = await connect();
      await runConcurrently(
        texts,
        (text, index, slot) => operations.write(resolvePath(`${index}.txt`), text, slot),
        operations.concurrency,
      );
      operations.close?.();
    },
    async take() {
      const operations = await connect();
      const sizes: number[] = [];
      const take = async (name, _, slot) => sizes.push(await operations.take(resolvePath(name), slot));
      await runConcurrently(await operations.list(options.directory), take, operations.concurrency);
      operations.close?.();
      return sizes.reduce((sum, size) => sum + size);
    },
  };
}

function createDiskEndpoint(
  server: Parameters<typeof createTestDirectory>[0],
  connect: () => Promise<FileOperations>,
): Endpoint {
  const { options } = createTestDirectory(server);
  const path = server.port ? join(server.root, options.directory) : options.directory;
  return { ...createDirectoryEndpoint(options, connect), hasRemaining: async () => (await fs.readdir(path)).length };
}

compareThroughput({
  name: 'file',
  library: 'node:fs, syncing each file',
  agent: fileAgent,
  response: fileResponse,
  async start() {
    const { path, remove } = createTempDirectory();
    return { root: path, options: {}, stop: remove };
  },
  open: async (server) =>
    createDiskEndpoint(server, async () => ({
      list: (directory) => fs.readdir(directory),
      write: (path, text) =>
        fs.writeFile(`${path}.tmp`, text, { flush: true }).then(() => fs.rename(`${path}.tmp`, path)),
      take: (path) => fs.readFile(path).then(({ length }) => fs.unlink(path).then(() => length)),
    })),
});

compareThroughput({
  name: 'sftp',
  library: 'ssh2, syncing each file',
  programs: ['sshd'],
  ...sftp,
  start: () => startSftp(),
  open: async (server) =>
    createDiskEndpoint(server, async () => {
      const client = new ssh2.Client().connect({ ...server.options, username: server.options.user });
      await once(client, 'ready');
      const session = await promisify(client.setNoDelay(true).sftp.bind(client))();
      const call = (name, ...args) => promisify(session[name].bind(session))(...args);
      return {
        list: async (directory) => (await call('readdir', directory)).map(({ filename }) => filename),
        async write(path, text) {
          const [handle, bytes] = [await call('open', `${path}.tmp`, 'w'), Buffer.from(text)];
          await call('write', handle, bytes, 0, bytes.length, 0);
          await call('ext_openssh_fsync', handle);
          await call('close', handle);
          await call('rename', `${path}.tmp`, path);
        },
        take: (path) => call('readFile', path).then(({ length }) => call('unlink', path).then(() => length)),
        close: () => client.end(),
      };
    }),
});

compareThroughput({
  name: 'ftp',
  library: 'basic-ftp',
  programs: ['vsftpd'],
  ...ftp,
  start: () => startFtp('none'),
  open: async (server) =>
    createDiskEndpoint(server, async () => {
      const clients = Array.from({ length: 4 }, () => new Ftp());
      await Promise.all(clients.map((client) => client.access(server.options)));
      return {
        concurrency: clients.length,
        list: async (directory) => (await clients[0].list(directory)).map(({ name }) => name),
        async write(path, text, slot) {
          await clients[slot].uploadFrom(Readable.from([Buffer.from(text)]), `${path}.tmp`);
          await clients[slot].rename(`${path}.tmp`, path);
        },
        async take(path, slot) {
          const chunks: Buffer[] = [];
          await clients[slot].downloadTo(
            new Writable({ write: (chunk, _, done) => (chunks.push(chunk), done()) }),
            path,
          );
          await clients[slot].remove(path);
          return Buffer.concat(chunks).length;
        },
        close: () => clients.forEach((client) => client.close()),
      };
    }),
});

compareThroughput({
  name: 's3',
  library: '@aws-sdk/client-s3',
  programs: ['weed'],
  ...s3,
  start: startS3,
  async open({ client, options }) {
    const directory = randomUUID();
    const Bucket = options.bucket;
    async function list(MaxKeys?: number, StartAfter?: string): Promise<string[]> {
      const page = await client.listObjectsV2({ Bucket, Prefix: `${directory}/`, MaxKeys, StartAfter });
      const keys = (page.Contents ?? []).map(({ Key }) => Key!);
      return page.IsTruncated && !MaxKeys ? [...keys, ...(await list(MaxKeys, keys.at(-1)))] : keys;
    }
    const endpoint = createDirectoryEndpoint({ ...options, directory }, async () => ({
      list: async () => (await list()).map((key) => key.slice(directory.length + 1)),
      write: (Key, text) => client.putObject({ Bucket, Key, Body: Buffer.from(text) }),
      async take(Key) {
        const { length } = await (await client.getObject({ Bucket, Key })).Body!.transformToByteArray();
        await client.deleteObject({ Bucket, Key });
        return length;
      },
    }));
    // As on Amazon. Without it each delivery makes a second request.
    const responseOptions = { conditionalWrites: true };
    return {
      ...endpoint,
      responseOptions,
      agentOptions: { after: 'delete' },
      hasRemaining: async () => (await list(1)).length,
    };
  },
});
