import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { streamBody } from './request-body.ts';

test('a connection serves its next request after a body was refused halfway', async () => {
  const server = createServer((request, response) => {
    const body = streamBody(request, { maxUpload: 10 });
    void body
      .next()
      .then(() => body.return(undefined))
      .then(() => response.end(`answer to ${request.method}`));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const socket = connect(server.address().port, '127.0.0.1');
  onTestFinished(() => void (socket.destroy(), server.close()));

  const size = 2_000_000;
  socket.write(`POST / HTTP/1.1\r\nhost: a\r\ncontent-length: ${size}\r\n\r\n${'x'.repeat(size)}`);
  socket.write('GET / HTTP/1.1\r\nhost: a\r\n\r\n');
  let responses = '';
  socket.on('data', (bytes) => (responses += String(bytes)));
  await expect.poll(() => responses.match(/answer to [A-Z]{3}T?/g), { timeout: 10_000 }).toHaveLength(2);
});
