import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { promisify } from 'node:util';
import { acceptMessageSocket, createTransportServer, connectTransport } from '@yardmaster/protocol/transport';
import { expect, onTestFinished, test } from 'vitest';
import { createCertificate, createTempDirectory } from '../../support/servers.ts';

const key = randomBytes(32);
const options = { key, idleTimeoutMs: 30_000 };

/** Resolves with the address of a server that passes each connection to `onLink`. */
async function serve(server, onLink = () => {}, idleTimeoutMs = 30_000) {
  server.on('upgrade', (request, socket, head) => {
    onTestFinished(() => void socket.destroy());
    acceptMessageSocket({ request, socket, head }, { idleTimeoutMs }, onLink);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

test('messages arrive in order and unchanged, also those sent just before closing', async () => {
  const sent = [{ token: 2 ** 40, bytes: randomBytes(300_000) }, { text: 'Köln\0' }];
  const address = await serve(
    createTransportServer(() => [key]),
    (far) => {
      far.onMessage = () => (sent.forEach((message) => far.send(message)), far.close());
    },
  );
  const link = await connectTransport(address, options);
  const received = [];
  link.onMessage = (message) => received.push(message);
  link.send('go');
  expect(await link.closed).toBeUndefined();
  expect(received).toEqual(sent);
});

test('a connection with a wrong key is rejected, and the error names the key', async () => {
  const links = [];
  const address = await serve(
    createTransportServer(() => [Buffer.alloc(32)]),
    (link) => links.push(link),
  );
  await expect(connectTransport(address, options)).rejects.toThrow('has another cluster secret');
  expect(links).toEqual([]);
});

test('an unresponsive peer is disconnected', async () => {
  let closed;
  const far = new Promise((resolve) => (closed = resolve));
  const link = await connectTransport(
    await serve(
      createTransportServer(() => [key]),
      (other) => closed(other.closed),
      200,
    ),
    options,
  );
  link.pause();
  expect((await far).message).toBe('the other side stopped answering');
  link.abort();
});

test('a server with a trusted certificate and no key is not accepted', async () => {
  const directory = createTempDirectory();
  onTestFinished(directory.remove);
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const address = await serve(
    createServer({ key: readFileSync(keyFile), cert: ca }, (_, response) => response.end('trusted')),
  );
  const program = `import { connectTransport } from '@yardmaster/protocol/transport';
    console.log(await (await fetch('https://${address}')).text());
    console.log(await connectTransport('${address}', { key: Buffer.alloc(32, 1), idleTimeoutMs: 30000 }).catch((error) => error.message));
    process.exit();`;
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: certFile };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], { env });
  expect(stdout).toBe(
    `trusted\nwhat answers at ${address} is not the message service of a Yardmaster controller, whose port is 8020 by default\n`,
  );
});
