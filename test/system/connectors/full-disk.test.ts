import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fileResponse } from '../../../packages/connectors/src/filesystem/local/response.ts';
import { ftp } from '../../../packages/connectors/src/filesystem/ftp/connector.ts';
import { MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { sftp } from '../../../packages/connectors/src/filesystem/sftp/connector.ts';
import { isProgramMissing, createTempDirectory } from '../../support/servers.ts';
import { startFtp, startSftp } from './support/file-servers.ts';
import { createTestDirectory } from './support/filesystem-scenarios.ts';

const DISK_BYTES = 16 * 1024 * 1024;
const canMount = spawnSync('unshare', ['--mount', 'true']).status === 0;

async function startLocal() {
  const { path, remove } = createTempDirectory();
  return { root: path, options: {}, stop: async () => remove() };
}

describe.skipIf(!canMount || isProgramMissing('full disks', 'sshd', 'ssh-keygen', 'vsftpd', 'openssl')).each([
  ['file', fileResponse, startLocal],
  ['sftp', sftp.response, startSftp],
  ['ftp', ftp.response, () => startFtp('none')],
  ['ftps', ftp.response, () => startFtp('explicit')],
] as const)('%s', (_name, response, startTarget) => {
  test('reports a full disk as an outage, leaves no partial file, and delivers once there is space', async () => {
    const server = await startTarget();
    onTestFinished(server.stop);
    const { options, localPath: directory = '' } = createTestDirectory(server);
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${DISK_BYTES},mode=777`, 'tmpfs', directory]);
    onTestFinished(() => void execFileSync('umount', ['--lazy', directory]));
    writeFileSync(join(directory, 'filler'), Buffer.alloc(DISK_BYTES));

    const deliveryHost = new MemoryDeliveryHost();
    const sizes = [10, 12_000_000];
    const jobs = sizes.map((size) =>
      deliveryHost.job(response, options, { body: Buffer.alloc(size), fileName: `${size}` }),
    );
    for (const job of jobs) await expect(job.deliver()).rejects.toMatchObject({ advice: { down: true, full: true } });
    expect(readdirSync(directory)).toEqual(['filler']);
    rmSync(join(directory, 'filler'));
    for (const job of jobs) await job.deliver();
    expect(
      readdirSync(directory)
        .sort()
        .map((name) => statSync(join(directory, name)).size),
    ).toEqual(sizes);
  });
});
