import { chmodSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ftp } from '../../../packages/connectors/src/filesystem/ftp/connector.ts';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { startFtp } from './support/file-servers.ts';
import { createTestDirectory, defineFileSystemScenarios } from './support/filesystem-scenarios.ts';
import { startTcpProxy } from './support/tcp-proxy.ts';
import { isProgramMissing } from '../../support/servers.ts';

const signIn = (options) => ftp.connection.test(ftp.connection.options.parse(options), new AbortController().signal);

async function startTestServer(...settings: Parameters<typeof startFtp>) {
  const server = await startFtp(...settings);
  onTestFinished(server.stop);
  return server;
}

describe.skipIf(isProgramMissing('FTP', 'vsftpd', 'openssl'))('vsftpd', () => {
  describe.each(['none', 'explicit'] as const)('with encryption %s', (encryption) => {
    let server: Awaited<ReturnType<typeof startFtp>>;
    beforeAll(async () => {
      server = await startFtp(encryption);
    });
    afterAll(() => server?.stop());

    defineFileSystemScenarios({ ...ftp, open: () => createTestDirectory(server) });
  });

  test('moves files over implicit FTPS', async () => {
    const { options } = createTestDirectory(await startTestServer('implicit'));
    await new MemoryDeliveryHost().deliver(ftp.response, options, { body: 'hello' });
    const agentHost = new MemoryAgentHost();
    await agentHost.start(ftp.agent, { ...options, stableFor: '0s' }).jobs(1);
    expect(agentHost.jobs[0].body.toString()).toBe('hello');
  });

  test('rejects an untrusted certificate', async () => {
    const { options } = await startTestServer('explicit');
    await expect(signIn({ ...options, tls: undefined })).rejects.toThrow('self-signed certificate');
    expect(await signIn({ ...options, tls: { verify: false } })).toContain('Signed in');
  });

  test('does not fall back to plain FTP by itself', async () => {
    const { options } = await startTestServer('none');
    await expect(signIn({ ...options, encryption: undefined })).rejects.toThrow('set "encryption: none"');
  });

  test('stays within the connection limit of the server', async () => {
    const testDirectory = createTestDirectory(await startTestServer('none', ['max_clients=2']));
    const deliveryHost = new MemoryDeliveryHost();
    await Promise.all(
      Array.from({ length: 12 }, () => deliveryHost.deliver(ftp.response, testDirectory.options, { body: '1' })),
    );
    expect(Object.keys(await testDirectory.readFiles())).toHaveLength(12);
  });

  test('attempts a rejected login once for all pending deliveries', async () => {
    const server = await startTestServer('none');
    const network = await startTcpProxy(server.port);
    const options = { ...createTestDirectory(server).options, port: network.port, user: 'acme' };
    const deliveryHost = new MemoryDeliveryHost();
    const deliveries = Array.from({ length: 12 }, () => deliveryHost.deliver(ftp.response, options, { body: '1' }));
    await Promise.all(deliveries.map((delivery) => expect(delivery).rejects.toThrow('530')));
    expect(network.getConnectionCount()).toBe(1);
  });

  test('times out on an unresponsive server', async () => {
    const server = await startTestServer('none');
    const network = await startTcpProxy(server.port);
    network.dropTraffic();
    await expect(signIn({ ...server.options, port: network.port, timeout: '200ms' })).rejects.toThrow('Timeout');
  });

  test('delivers one copy to a mailbox that collects each upload', async () => {
    const server = await startTestServer('none');
    const { options, localPath: directory = '' } = createTestDirectory(server);
    const collected: string[][] = [];
    const { port } = await startTcpProxy(server.port, (reply) => {
      if (!reply.includes('226 Transfer complete')) return;
      for (const name of readdirSync(directory)) {
        collected.push([name, readFileSync(join(directory, name), 'utf8')]);
        rmSync(join(directory, name));
      }
    });
    const deliveryHost = new MemoryDeliveryHost();
    for (const body of ['1', '2'])
      await deliveryHost.deliver(ftp.response, { ...options, port }, { body, fileName: 'a.csv' });
    expect(collected).toEqual([
      [expect.any(String), '1'],
      ['a.csv', '2'],
    ]);
  });

  test('recovers a locked file on a server that hides dot files', async () => {
    const testDirectory = createTestDirectory(await startTestServer('none', ['hide_file={.*}']));
    await testDirectory.write({ 'a.csv': '1' });
    chmodSync(join(testDirectory.localPath!, 'a.csv'), 0);
    const agentHost = new MemoryAgentHost();
    const options = { ...testDirectory.options, stableFor: '0s', every: '20ms', after: 'delete' };
    const first = agentHost.start(ftp.agent, options);
    await first.until(() => agentHost.problem);
    expect(agentHost.problem).toMatch(/a\.csv cannot be read/);
    await first.stop();
    chmodSync(join(testDirectory.localPath!, readdirSync(testDirectory.localPath!)[0]), 0o644);
    await agentHost.start(ftp.agent, options).jobs(1);
    expect(agentHost.jobs.map(({ info, body }) => [info.name, String(body)])).toEqual([['a.csv', '1']]);
    await expect.poll(() => readdirSync(testDirectory.localPath!)).toEqual([]);
  });

  test('reports a download that the server rejects, and creates no job', async () => {
    const testDirectory = createTestDirectory(await startTestServer('none', ['download_enable=NO']));
    await testDirectory.write({ 'a.csv': '1', 'large.csv': '1'.repeat(5_000_000) });
    const agentHost = new MemoryAgentHost();
    await agentHost.start(ftp.agent, { ...testDirectory.options, stableFor: '0s' }).until(() => agentHost.problem);
    expect(agentHost.problem).toMatch(/a\.csv cannot be read: .*550.*\(and 1 more\)/);
    expect(agentHost.jobs).toEqual([]);
  });
});
