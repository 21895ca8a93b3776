import { once } from 'node:events';
import { createServer } from 'node:http';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { ApplicationCheck } from './application-check.ts';
import { readSettings } from '../config/settings.ts';

async function startCheck(listener, flags, onChange = () => {}) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const checkUrl = `http://127.0.0.1:${server.address().port}/`;
  const check = new ApplicationCheck(
    readSettings('worker', { checkUrl, checkInterval: '20ms', ...flags }, {}),
    pino({ level: 'silent' }),
  );
  onTestFinished(() => {
    check.close();
    server.close().closeAllConnections();
  });
  await check.start(onChange);
  return check;
}

test('three consecutive failures mark the application as down, and two successes as up', async () => {
  const statuses = [200, 500, 500, 200, 500, 500, 500, 200, 500, 200, 302];
  let requestCount = 0;
  const changes = [];
  const check = await startCheck(
    (_, response) => response.writeHead(statuses[requestCount++] ?? 200).end(),
    {},
    () => changes.push([requestCount, check.isDown]),
  );
  await expect
    .poll(() => changes)
    .toEqual([
      [7, true],
      [11, false],
    ]);
});

test('an application that accepts the connection and never responds is down from the start', async () => {
  const check = await startCheck(() => {}, { checkReadTimeout: '50ms' });
  expect(check.errorState.message).toBe('the application is down: no answer within 50 ms');
});
