import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { createTransport } from 'nodemailer';
import MailComposer from 'nodemailer/lib/mail-composer';
import { Agent, request } from 'undici';
import { amqpAgent } from '../../../packages/connectors/src/amqp/agent.ts';
import { amqpResponse } from '../../../packages/connectors/src/amqp/response.ts';
import { fetchAgent } from '../../../packages/connectors/src/http/fetch-agent.ts';
import { httpResponse } from '../../../packages/connectors/src/http/response.ts';
import { imapAgent } from '../../../packages/connectors/src/mail/imap-agent.ts';
import { mailResponse } from '../../../packages/connectors/src/mail/response.ts';
import { mqttAgent } from '../../../packages/connectors/src/mqtt/agent.ts';
import { mqttResponse } from '../../../packages/connectors/src/mqtt/response.ts';
import { sqlAgent } from '../../../packages/connectors/src/sql/agent/agent.ts';
import { sqlResponse } from '../../../packages/connectors/src/sql/response/response.ts';
import { RABBITMQ, startMosquitto, startRabbitmq } from '../../system/connectors/support/brokers.ts';
import { startMariadb, startSecuredPostgres } from '../../system/connectors/support/databases.ts';
import { PASSWORD, startDovecot, startSmtp } from '../../system/connectors/support/mail-servers.ts';
import { findPostgresProgram } from '../../support/postgres.ts';
import { compareThroughput, runConcurrently } from './compare-throughput.ts';

/** Resolves with the bytes of `count` messages. */
function receive(count: number, listen: (onMessage: (body: Buffer) => void) => unknown) {
  let bytes = 0;
  return new Promise<number>((resolve) =>
    listen(({ length }) => {
      bytes += length;
      if (--count === 0) resolve(bytes);
    }),
  );
}

const databases = [
  {
    name: 'postgres',
    library: 'pg',
    programs: [findPostgresProgram('initdb')],
    start: startSecuredPostgres,
    type: 'text',
  },
  { name: 'mariadb', library: 'mysql2', programs: ['mariadbd'], start: startMariadb, type: 'longtext' },
];

for (const { type, ...database } of databases) {
  compareThroughput({
    ...database,
    // With fewer rows, the time to connect would dominate.
    smallPayloadCount: 20_000,
    agent: sqlAgent,
    response: sqlResponse,
    async open(server) {
      const table = `table_${randomUUID().slice(0, 8)}`;
      const owner = await server.connect();
      await owner.run(`create table ${table} (id integer primary key, text ${type})`).finally(() => owner.close());
      return {
        options: { ...server.options(), table },
        agentOptions: { cursor: ['id'] },
        async send(texts) {
          const clients = await Promise.all(Array.from({ length: 4 }, () => server.connect()));
          const insert = (text, id, slot) => clients[slot].run(`insert into ${table} values (${id}, '${text}')`);
          await runConcurrently(texts, insert, clients.length);
          await Promise.all(clients.map((client) => client.close()));
        },
        async take(count) {
          const client = await server.connect();
          let bytes = 0;
          for (let id = 0; id < count; id += 500) {
            const batch = await client.run(`select * from ${table} where id >= ${id} order by id limit 500`);
            bytes += Buffer.from(JSON.stringify(batch)).length;
          }
          return client.close().then(() => bytes);
        },
      };
    },
  });
}

compareThroughput({
  name: 'amqp',
  library: 'amqplib',
  programs: [RABBITMQ],
  agent: amqpAgent,
  response: amqpResponse,
  start: startRabbitmq,
  async open(server) {
    const queue = randomUUID();
    async function withChannel(use) {
      const connection = await server.open();
      return use(await connection.createConfirmChannel()).finally(() => connection.close());
    }
    await withChannel((channel) => channel.assertQueue(queue, { durable: true }));
    const publish = (channel, text) =>
      new Promise((confirmed) => channel.sendToQueue(queue, Buffer.from(text), { persistent: true }, confirmed));
    return {
      options: { ...server.options(), queue },
      send: (texts) => withChannel((channel) => runConcurrently(texts, (text) => publish(channel, text))),
      take: (count) =>
        withChannel(async (channel) => {
          await channel.prefetch(100);
          return receive(count, (onMessage) =>
            channel.consume(queue, (message) => (channel.ack(message), onMessage(message.content))),
          );
        }),
    };
  },
});

compareThroughput({
  name: 'mqtt',
  library: 'mqtt',
  programs: ['mosquitto'],
  agent: mqttAgent,
  response: mqttResponse,
  start: startMosquitto,
  async open(server) {
    const [topic, clientId] = [`open/${randomUUID()}`, randomUUID()];
    const session = { clientId, clean: false, properties: { sessionExpiryInterval: 600 } };
    const subscriber = await server.open(session);
    await subscriber.subscribeAsync(topic, { qos: 1 }).finally(() => subscriber.endAsync());
    return {
      options: { ...server.options(), topic },
      agentOptions: { clientId },
      async send(texts) {
        const client = await server.open();
        client.stream.setNoDelay(true);
        const properties = (key) => ({ contentType: 'application/json', userProperties: { 'Idempotency-Key': key } });
        const publish = (text, key) => client.publishAsync(topic, text, { qos: 1, properties: properties(`${key}`) });
        await runConcurrently(texts, publish).finally(() => client.endAsync());
      },
      async take(count) {
        // Queued messages arrive with the CONNACK, so the listener must be registered first.
        const { url, user: username, password } = server.options();
        const client = (await import('mqtt')).connect(url, { ...session, username, password, protocolVersion: 5 });
        const listen = (onMessage) => client.on('message', (_topic, body) => onMessage(body));
        return receive(count, listen).finally(() => client.endAsync());
      },
    };
  },
});

const envelope = { from: 'out@yard.example', to: 'in@acme.example', subject: 'Orders' };
const createMail = (content: string) => ({ ...envelope, attachments: [{ filename: 'orders.bin', content }] });

compareThroughput({
  name: 'imap',
  library: 'imapflow',
  programs: ['dovecot'],
  agent: imapAgent,
  start: startDovecot,
  async open(server) {
    const user = randomUUID();
    return {
      options: { ...server.options(user), after: 'delete' },
      async send(texts) {
        const client = await server.open(user);
        for (const text of texts)
          await client.append('INBOX', await new MailComposer(createMail(text)).compile().build());
        await client.logout();
      },
      async take() {
        const client = await server.open(user);
        await client.mailboxOpen('INBOX');
        let bytes = 0;
        for (const { uid } of await client.fetchAll('1:*', { bodyStructure: true })) {
          bytes += (await buffer((await client.download(`${uid}`, '1', { uid: true })).content)).length;
        }
        await client.messageDelete('1:*');
        return client.logout().then(() => bytes);
      },
    };
  },
});

compareThroughput({
  name: 'mail',
  library: 'nodemailer',
  response: mailResponse,
  start: () => startSmtp(),
  open: async ({ port, options, mails }) => ({
    options: { ...options(), ...envelope },
    async send(texts) {
      mails.length = 0;
      const transport = createTransport({
        host: '127.0.0.1',
        port,
        pool: true,
        auth: { user: 'yard', pass: PASSWORD },
      });
      await runConcurrently(texts, (text) => transport.sendMail(createMail(text))).finally(() => transport.close());
    },
  }),
});

compareThroughput({
  name: 'http',
  library: 'undici',
  agent: fetchAgent,
  response: httpResponse,
  /** Stores what is posted to a path, and serves it again as linked pages. */
  async start() {
    const pages = new Map<string, Buffer[]>();
    const server = createServer((incoming, reply) => {
      const [path, page = '0'] = incoming.url!.split('?page=');
      const bodies = pages.get(path)!;
      if (incoming.method !== 'GET') return void buffer(incoming).then((body) => (bodies.push(body), reply.end()));
      if (Number(page) + 1 < bodies.length) reply.setHeader('link', `<${path}?page=${Number(page) + 1}>; rel="next"`);
      reply.end(bodies[Number(page)]);
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    return { pages, origin: `http://127.0.0.1:${port}`, stop: () => server.close().closeAllConnections() };
  },
  async open({ pages, origin }) {
    const path = `/${randomUUID()}`;
    pages.clear();
    pages.set(path, []);
    const [url, dispatcher] = [origin + path, new Agent()];
    return {
      options: { url },
      agentOptions: { every: '1h', paging: { type: 'link' } },
      send: (texts) =>
        runConcurrently(texts, async (body) => (await request(url, { method: 'POST', body, dispatcher })).body.dump()),
      async take(count) {
        let bytes = 0;
        for (let page = 0; page < count; page++) {
          bytes += (await (await request(`${url}?page=${page}`, { dispatcher })).body.bytes()).length;
        }
        return bytes;
      },
    };
  },
});
