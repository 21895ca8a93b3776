import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { onTestFinished } from 'vitest';
import { createTempDirectory } from '../../../support/servers.ts';

const { STATUS_CODE, flagsToString } = ssh2.utils.sftp;
const hostKeys = [ssh2.utils.generateKeyPairSync('rsa', { bits: 2048 }).private];

export interface SftpQuirks {
  /** Reads and writes at the current position, whatever offset a request has. */
  ignoresOffsets?: boolean;
  maxReadBytes?: number;
  algorithms?: ssh2.Algorithms;
  /** Awaited before each request, which a rejection fails with its `status` and message. `path` is a local one. */
  beforeRequest?(command: string, path: string): unknown;
  afterUpload?(path: string): unknown;
}

export const createStatusError = (status: number, message: string) => Object.assign(new Error(message), { status });

/** An SFTP server without OpenSSH's extensions, in this process. It serves `root`, whose subdirectory `box` exists. */
export async function startSftpStub(quirks: SftpQuirks = {}) {
  const { path: root, remove } = createTempDirectory();
  const directory = join(root, 'box');
  fs.mkdirSync(directory);
  const getAttributes = (path: string) => {
    const { mode, size, mtimeMs } = fs.statSync(path);
    return { mode, size, atime: 0, mtime: Math.floor(mtimeMs / 1000) } as ssh2.Attributes;
  };

  function serve(sftp: ssh2.SFTPWrapper) {
    const handles = new Map<string, { path: string; descriptor?: number; isUpload?: boolean; names?: string[] }>();
    const sendHandle = (id: number, state) => {
      const handle = crypto.randomUUID();
      handles.set(handle, state);
      sftp.handle(id, Buffer.from(handle));
    };
    const sendAttributes = (id, { path }) => sftp.attrs(id, getAttributes(path));
    const withStatus =
      (action) =>
      (id, target, ...rest) => {
        action(target, ...rest);
        sftp.status(id, STATUS_CODE.OK);
      };
    const commands = {
      REALPATH: (id) => sftp.name(id, [{ filename: '/' }]),
      STAT: sendAttributes,
      LSTAT: sendAttributes,
      OPEN(id, { path }, flags) {
        const mode = flagsToString(flags)!;
        sendHandle(id, { path, descriptor: fs.openSync(path, mode), isUpload: mode !== 'r' });
      },
      OPENDIR: (id, { path }) => sendHandle(id, { path, names: fs.readdirSync(path) }),
      READDIR(id, { path, names }) {
        const page = names.splice(0).filter((name) => fs.existsSync(join(path, name)));
        if (page.length === 0) return sftp.status(id, STATUS_CODE.EOF);
        sftp.name(
          id,
          page.map((filename) => ({ filename, longname: filename, attrs: getAttributes(join(path, filename)) })),
        );
      },
      READ(id, { descriptor }, offset, length) {
        const buffer = Buffer.alloc(Math.min(length, quirks.maxReadBytes ?? Infinity));
        const count = fs.readSync(descriptor, buffer, 0, buffer.length, quirks.ignoresOffsets ? null : offset);
        return count === 0 ? sftp.status(id, STATUS_CODE.EOF) : sftp.data(id, buffer.subarray(0, count));
      },
      WRITE: withStatus(({ descriptor }, offset, data) =>
        fs.writeSync(descriptor, data, 0, data.length, quirks.ignoresOffsets ? null : offset),
      ),
      CLOSE: withStatus(({ path, descriptor, isUpload }) => {
        if (descriptor !== undefined) fs.closeSync(descriptor);
        if (isUpload && fs.existsSync(path)) quirks.afterUpload?.(path);
      }),
      RENAME: withStatus(({ path }, to) => {
        if (fs.existsSync(join(root, to))) throw new Error('the target exists');
        fs.renameSync(path, join(root, to));
      }),
      REMOVE: withStatus(({ path }) => fs.unlinkSync(path)),
      MKDIR: withStatus(({ path }) => fs.mkdirSync(path)),
      RMDIR: withStatus(({ path }) => fs.rmdirSync(path)),
    };
    let queue = Promise.resolve();
    for (const [command, run] of Object.entries(commands)) {
      sftp.on(command, (id, subject, ...rest) => {
        queue = queue.then(async () => {
          const target = typeof subject === 'string' ? { path: join(root, subject) } : handles.get(String(subject))!;
          try {
            await quirks.beforeRequest?.(command, target.path);
            run(id, target, ...rest);
          } catch ({ code, status, message }) {
            if (status) sftp.status(id, status, message);
            else sftp.status(id, code === 'ENOENT' ? STATUS_CODE.NO_SUCH_FILE : STATUS_CODE.FAILURE);
          }
        });
      });
    }
  }

  const server = new ssh2.Server({ hostKeys, algorithms: quirks.algorithms }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (attempt) => attempt.accept());
    client.on('session', (accept) => accept().on('sftp', (open) => serve(open())));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => (server.close(), remove()));
  const connection = {
    host: '127.0.0.1',
    port: server.address().port,
    user: 'acme',
    password: 'test',
    verifyHostKey: false,
  };
  return { localPath: directory, connection, options: { ...connection, directory: 'box' } };
}
