import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Agent, fetch } from 'undici';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { repository } from '../../support/command.ts';
import { PASSWORD, startCluster, TOKEN } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';
import { createCertificate, createTempDirectory } from '../../support/servers.ts';

const directory = createTempDirectory();
const { certFile, keyFile, ca } = createCertificate(directory.path);
const trusting = { NODE_EXTRA_CA_CERTS: certFile };
const dispatcher = new Agent({ connect: { ca } });
const call = (url, method, body) =>
  fetch(url, { dispatcher, method, body, headers: { authorization: `Bearer ${TOKEN}` } });
let cluster, backup;

beforeAll(async () => {
  cluster = await startCluster({ workers: 1, settings: { tlsCert: certFile, tlsKey: keyFile } });
  backup = await cluster.startNode('controller');
  await call(`${backup.url}/api/profiles/echo`, 'PUT', 'name: echo\nagent: { type: http, path: /echo }');
});
afterAll(async () => {
  await cluster?.destroy();
  directory.remove();
});

test('an HTTP agent speaks TLS, and nothing else', async () => {
  const { url } = cluster.workers[0];
  expect(await (await call(`${url}/echo`, 'POST', 'hello')).text()).toBe('hello');
  await expect(call(`${url.replace('https', 'http')}/health`, 'GET')).rejects.toThrow();
});

test('a login through a backup gets a cookie that is kept to TLS', async () => {
  const answer = await call(`${backup.url}/api/session`, 'POST', JSON.stringify({ user: 'admin', password: PASSWORD }));
  expect(answer.headers.get('set-cookie')).toMatch(/; Secure/);
});

test('the command line works through a backup once it trusts the certificate', async () => {
  const command = `cluster leader --url ${backup.url}`;
  expect(await runCli(cluster, command)).toMatchObject({ code: 1, stderr: expect.stringContaining('certificate') });
  expect(await runCli(cluster, command, trusting)).toMatchObject({ code: 0, stdout: 'controller-1\n' });
});

test('so does the client, with small and large bodies', async () => {
  const program = `import { connect } from '@yardmaster/client';
    const yard = await connect({ url: '${backup.url}', token: '${TOKEN}' });
    for (const size of [5, 2e6]) console.log((await yard.run('echo', 'x'.repeat(size))).output.length);
    await yard.close();`;
  const options = { cwd: repository, env: { ...process.env, ...trusting } };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options);
  expect(stdout).toMatch(/\b5\b[^]*2000000/);
});

test('a key that does not fit is named', async () => {
  await expect(cluster.startNode('worker', { tlsKey: certFile })).rejects.toThrow(/cannot use tlsCert .* with tlsKey/);
});
