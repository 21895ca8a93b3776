import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { amqpResponse } from '../../../packages/connectors/src/amqp/response.ts';
import { fileAgent } from '../../../packages/connectors/src/filesystem/local/agent.ts';
import { getTargetPath } from '../../../packages/connectors/src/filesystem/names.ts';
import { fetchAgent } from '../../../packages/connectors/src/http/fetch-agent.ts';
import { httpResponse } from '../../../packages/connectors/src/http/response.ts';
import { startHttpServer } from '../../../packages/connectors/src/http/server.test-support.ts';
import { MemoryAgentHost, MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { findFreePort, createTempDirectory } from '../../support/servers.ts';
import { runConversion } from './conversion.ts';
import { testTruncation, testLimit, expectPeakMemoryBelow, createText } from './table.ts';

expectPeakMemoryBelow(600);

const send = (url) => new MemoryDeliveryHost().job(httpResponse, { url }, { body: 'order' }).deliver();

testLimit('Redirects of an HTTP request', /after 5 redirects/, async (size) => {
  const { url } = await startHttpServer(({ query: { left } }) =>
    left === '0' ? {} : { status: 307, headers: { location: `/?left=${Number(left) - 1}` } },
  );
  await send(`${url}/?left=${size}`);
});

testTruncation('The answer that an HTTP response keeps', async (size) => {
  const { url } = await startHttpServer(() => ({ body: createText(size) }));
  return (await send(url)).reply.body.length;
});

testLimit('The answer to an `http` step', /8 MB/, async (size) => {
  const { url } = await startHttpServer(() => ({ body: createText(size) }));
  await runConversion({ read: { format: 'json' }, steps: [{ http: { url, into: 'answer' } }] }, '{}');
});

testLimit('A page that a `fetch` agent parses', /A page has more than/, async (size) => {
  const { url } = await startHttpServer(() => ({ body: `{"a":"${createText(size - 8)}"}` }));
  const intake = new MemoryAgentHost();
  const agent = intake.start(fetchAgent, { url, every: '1s', paging: { type: 'url', next: 'next' } });
  await agent.until(() => intake.problem ?? intake.jobs.length).finally(agent.stop);
  if (intake.jobs.length === 0) throw new Error(intake.problem!);
  expect(intake.jobs[0].body).toHaveLength(size);
});

testLimit("A file's name", /at most 255 bytes/, (size) =>
  getTargetPath({ directory: 'out', name: createText(size) }, 'input'),
);

testLimit('Folders inside a watched folder', /directories deep/, async (size) => {
  const root = createTempDirectory();
  onTestFinished(() => root.remove());
  const deepest = join(root.path, 'in', 'a/'.repeat(size));
  mkdirSync(deepest, { recursive: true });
  writeFileSync(join(deepest, 'order.txt'), 'order');
  const intake = new MemoryAgentHost(root.path);
  const agent = intake.start(fileAgent, { directory: 'in', subfolders: true });
  await agent.until(() => intake.problem ?? intake.jobs.length).finally(agent.stop);
  if (intake.jobs.length === 0) throw new Error(intake.problem!);
});

/** No broker listens, so a message that passes the checks fails at the connection. */
async function publish(options, body) {
  const url = `amqp://127.0.0.1:${await findFreePort()}`;
  const job = new MemoryDeliveryHost().job(amqpResponse, { url, queue: 'orders', ...options }, { body });
  await job.deliver().catch((error) => error.advice?.down || Promise.reject(error));
}
testLimit('A message sent by AMQP or MQTT', /maxBytes|16777216/, (size) => publish({}, createText(size)));
testLimit('The headers of an AMQP message', /more than 60000 bytes/, (size) =>
  publish({ headers: { a: createText(size - 8) } }, 'order'),
);
