import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { sftp } from '../../../packages/connectors/src/filesystem/sftp/connector.ts';
import { startSftp } from './support/file-servers.ts';
import { createTestDirectory, defineFileSystemScenarios } from './support/filesystem-scenarios.ts';
import { startTcpProxy } from './support/tcp-proxy.ts';
import { isProgramMissing } from '../../support/servers.ts';

const signIn = (options) => sftp.connection.test(sftp.connection.options.parse(options), new AbortController().signal);
const fastPolling = { every: '20ms', stableFor: '0s' };

describe.skipIf(isProgramMissing('SFTP', 'sshd', 'ssh-keygen'))('SFTP with OpenSSH', () => {
  let server: Awaited<ReturnType<typeof startSftp>>;
  beforeAll(async () => {
    server = await startSftp();
  });
  afterAll(() => server?.stop());

  defineFileSystemScenarios({ ...sftp, open: () => createTestDirectory(server) });

  test('accepts a host key as a fingerprint, or as a line of any kind that the server has', async () => {
    for (const hostKey of [server.fingerprint, `# a comment\n[files.example.com]:22 ${server.hostKeys.ecdsa}`]) {
      expect(await signIn({ ...server.options, hostKey })).toContain(server.root);
    }
  });

  test('rejects an unknown or wrong host key, and shows the fingerprint', async () => {
    for (const hostKey of [undefined, `SHA256:${'A'.repeat(43)}`, `@revoked * ${server.hostKeys.ed25519}`]) {
      await expect(signIn({ ...server.options, hostKey })).rejects.toThrow(server.fingerprint);
    }
    await signIn({ ...server.options, hostKey: undefined, verifyHostKey: false });
  });

  test('reports a key that is rejected or unreadable', async () => {
    const privateKey = ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 }).private;
    await expect(signIn({ ...server.options, privateKey })).rejects.toThrow('accepts neither');
    await expect(signIn({ ...server.options, privateKey: 'text' })).rejects.toThrow('Cannot parse privateKey');
  });

  test('shares one connection among deliveries, and times out on an unresponsive server', async () => {
    const network = await startTcpProxy(server.port);
    const options = { ...createTestDirectory(server).options, port: network.port, timeout: '3s' };
    const deliveryHost = new MemoryDeliveryHost();
    await Promise.all(['1', '2', '3'].map((body) => deliveryHost.deliver(sftp.response, options, { body })));
    expect(network.getConnectionCount()).toBe(1);
    network.dropTraffic();
    await expect(deliveryHost.deliver(sftp.response, options, { body: '4' })).rejects.toThrow('no answer for 3 s');
  });

  test('creates one job for an undeletable file, reports the error, and deletes it once permitted', async () => {
    const testDirectory = createTestDirectory(server);
    await testDirectory.write({ 'a.csv': '1' });
    const directory = join(server.root, testDirectory.options.directory);
    chmodSync(directory, 0o555);
    const agentHost = new MemoryAgentHost();
    const run = agentHost.start(sftp.agent, { ...testDirectory.options, ...fastPolling, after: 'delete' });
    await run.until(() => agentHost.problem);
    expect(agentHost.problem).toMatch(/a\.csv has its job, but cannot be deleted: .*Permission denied/);
    chmodSync(directory, 0o777);
    await run.until(() => agentHost.problem === null);
    expect(await testDirectory.readFiles()).toEqual({});
    expect(agentHost.jobs).toHaveLength(1);
  });

  test('ingests the other files if one is unreadable', async () => {
    const testDirectory = createTestDirectory(server);
    await testDirectory.write({ 'a.csv': '1', 'b.csv': '2' });
    chmodSync(join(server.root, testDirectory.options.directory, 'a.csv'), 0);
    const agentHost = new MemoryAgentHost();
    await agentHost.start(sftp.agent, { ...testDirectory.options, ...fastPolling }).until(() => agentHost.problem);
    expect(agentHost.problem).toMatch(/a\.csv cannot be read/);
    expect(agentHost.jobs.map(({ info }) => info.name)).toEqual(['b.csv']);
  });

  test('names a missing directory', async () => {
    const { ended } = new MemoryAgentHost().start(sftp.agent, { ...server.options, directory: 'inbox' });
    await expect(ended).rejects.toThrow('inbox does not exist');
  });

  test('applies the conflict rule on a server whose rename refuses to overwrite', async () => {
    const strict = await startSftp('-P posix-rename,fsync');
    onTestFinished(strict.stop);
    const testDirectory = createTestDirectory(strict);
    await testDirectory.write({ 'a.csv': 'old' });
    const deliveryHost = new MemoryDeliveryHost();
    await deliveryHost.deliver(
      sftp.response,
      { ...testDirectory.options, conflict: 'overwrite' },
      { body: '1', fileName: 'a.csv' },
    );
    await deliveryHost.deliver(sftp.response, testDirectory.options, { body: '2', fileName: 'a.csv' });
    expect(await testDirectory.readFiles()).toEqual({ 'a.csv': '1', 'a-2.csv': '2' });
  });
});

// OpenSSH checks passwords only against the accounts of the machine.
test.each(['password', 'keyboard-interactive'] as const)('signs in by %s', async (method) => {
  const hostKeys = [ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 }).private];
  const server = new ssh2.Server({ hostKeys }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (attempt) => {
      const checkPassword = (password) => (password === 'right' ? attempt.accept() : attempt.reject([method]));
      if (attempt.method !== method) attempt.reject([method]);
      else if (attempt.method === 'password') checkPassword(attempt.password);
      else if (attempt.method === 'keyboard-interactive')
        attempt.prompt('Password:', ([answer]) => checkPassword(answer));
    });
    client.on('session', (accept) =>
      accept().on('sftp', (open) => {
        const session = open();
        session.on('REALPATH', (id) => session.name(id, [{ filename: '/home' }]));
      }),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const options = { host: '127.0.0.1', port: server.address().port, user: 'acme', verifyHostKey: false };
  expect(await signIn({ ...options, password: 'right' })).toContain('/home');
  await expect(signIn({ ...options, password: 'wrong' })).rejects.toThrow('accepts neither');
});
