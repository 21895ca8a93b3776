import { randomUUID } from 'node:crypto';
import MailComposer from 'nodemailer/lib/mail-composer';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { imapAgent } from '../../../packages/connectors/src/mail/imap-agent.ts';
import { imapConnection } from '../../../packages/connectors/src/mail/imap-connection.ts';
import { MemoryAgentHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { OAUTH_USER, startDovecot } from './support/mail-servers.ts';
import { defineAgentScenarios } from './support/scenarios.ts';
import { isProgramMissing } from '../../support/servers.ts';

const compose = (mail: object) =>
  new MailComposer({ from: 'Acme <sales@acme.example>', to: 'in@yard.example', ...mail }).compile().build();
const createAttachment = (filename: string, content: string | Buffer = filename, overrides = {}) => ({
  filename,
  content,
  ...overrides,
});

describe.skipIf(isProgramMissing('IMAP', 'dovecot'))('Dovecot', () => {
  let dovecot: Awaited<ReturnType<typeof startDovecot>>;
  beforeAll(async () => void (dovecot = await startDovecot()));
  afterAll(() => dovecot.stop());

  async function createAccount(overrides = {}) {
    const user = randomUUID();
    const client = await dovecot.open(user);
    onTestFinished(() => client.close());
    const getOptionsForPort = (port?: number) => ({ ...dovecot.options(user, port), every: '50ms', ...overrides });
    const agentHost = new MemoryAgentHost();
    return {
      client,
      agentHost,
      options: getOptionsForPort(),
      network: { port: dovecot.port, getOptionsForPort },
      send: async (mail: object | string) =>
        client.append('INBOX', typeof mail === 'string' ? mail : await compose(mail)),
      count: async (mailbox = 'INBOX', statusItem = 'messages') =>
        (await client.status(mailbox, { [statusItem]: true }).catch(() => ({})))[statusItem],
      start: (other = {}) => agentHost.start(imapAgent, { ...getOptionsForPort(), ...other }),
      getNames: () => agentHost.jobs.map(({ info }) => info.name),
    };
  }

  describe.each(['archive', 'delete', 'seen', 'leave'])('with after: %s', (after) =>
    defineAgentScenarios({
      agent: imapAgent,
      guarantee: 'once',
      async open() {
        const { options, network, send, count } = await createAccount({ after });
        const put = async (items) => {
          for (const item of items) await send({ attachments: [createAttachment('item.json', JSON.stringify(item))] });
        };
        return {
          options,
          network,
          put,
          countRemaining:
            after === 'leave' ? undefined : () => count('INBOX', after === 'seen' ? 'unseen' : 'messages'),
        };
      },
    }),
  );

  test('creates a job for each attachment, byte for byte, and ignores other mail', async () => {
    const { send, start, agentHost, getNames, count } = await createAccount();
    const latin = Buffer.from('K\xf6ln;\x80\n', 'latin1');
    const forwarded = await compose({ text: 'inner', attachments: [createAttachment('inner.csv')] });
    await send({ text: 'nothing here' });
    await send({
      subject: 'Aufträge',
      html: '<img src="cid:logo">',
      attachments: [
        createAttachment('logo.png', 'x', { cid: 'logo' }),
        createAttachment('Aufträge März.CSV', latin, {
          contentType: 'text/plain; charset=windows-1252',
          contentDisposition: 'inline',
          contentTransferEncoding: 'base64',
        }),
        createAttachment('../../up.csv'),
        createAttachment('empty.csv', ''),
        createAttachment('smime.p7s', 'x', { contentType: 'application/pkcs7-signature' }),
        createAttachment('fwd.eml', forwarded, { contentType: 'message/rfc822' }),
      ],
    });
    await send('From: a@acme.example\r\nContent-Type: text/csv; name="alone.csv"\r\n\r\nid\r\n1\r\n');
    await start().jobs(5);
    expect(getNames()).toEqual(['Aufträge März.CSV', 'up.csv', 'empty.csv', 'inner.csv', 'alone.csv']);
    expect(agentHost.jobs.map(({ body }) => body.toString('latin1'))).toEqual([
      latin.toString('latin1'),
      '../../up.csv',
      '',
      'inner.csv',
      'id\r\n1\r\n',
    ]);
    expect(agentHost.jobs[0].info).toMatchObject({
      contentType: 'text/plain; charset=windows-1252',
      headers: { from: 'sales@acme.example', subject: 'Aufträge' },
    });
    await expect.poll(async () => [await count(), await count('Archive')]).toEqual([1, 2]);
  });

  test('filters by name, sender and subject, and a wider filter ingests only the rest', async () => {
    const { send, start, getNames } = await createAccount({ after: 'leave' });
    await send({ subject: 'Order 1', from: 'x@other.example', attachments: [createAttachment('a.csv')] });
    await send({ subject: 'Hello', attachments: [createAttachment('b.csv')] });
    await send({ subject: 'Order 2', attachments: [createAttachment('c.pdf'), createAttachment('d.CSV')] });
    const run = start({ pattern: '*.csv', from: '@acme.example', subject: 'order' });
    await run.jobs(1);
    await run.stop();
    await start().jobs(4);
    expect(getNames()).toEqual(['d.CSV', 'a.csv', 'b.csv', 'c.pdf']);
  });

  const plain =
    'From: a@acme.example\r\nContent-Type: text/plain; charset=iso-8859-15\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n5 =A4\r\n';
  test.each([
    ['message', plain],
    ['text', '5 €\r\n'],
  ])('ingests the %s', async (take, expected) => {
    const { send, start, agentHost } = await createAccount({ take });
    await send(plain);
    await start().jobs(1);
    expect(String(agentHost.jobs[0].body)).toBe(expected);
  });

  test('is notified of new mail before its next poll', async () => {
    const { send, start, agentHost, getNames } = await createAccount({ every: '1d' });
    await send({ attachments: [createAttachment('a.csv')] });
    const run = start();
    await run.jobs(1);
    await expect.poll(() => agentHost.cursor?.stored).toEqual([]);
    await send({ attachments: [createAttachment('b.csv')] });
    await run.jobs(2);
    expect(getNames()).toEqual(['a.csv', 'b.csv']);
  });

  test('creates one job and reports an error while a message cannot be archived', async () => {
    const { send, start, agentHost, getNames, count } = await createAccount();
    await send({ attachments: [createAttachment('a.csv')] });
    const run = start({ archive: 'not/allowed' });
    await run.until(() => agentHost.problem);
    expect(agentHost.problem).toMatch(/"after: archive" fails: .*name/);
    await run.stop();
    start();
    await expect.poll(() => count('Archive')).toBe(1);
    expect(getNames()).toEqual(['a.csv']);
  });

  test('resets its cursor in a recreated mailbox', async () => {
    const { client, start, getNames } = await createAccount({ mailbox: 'Orders', after: 'leave' });
    for (const [index, name] of ['a.csv', 'b.csv'].entries()) {
      await client.mailboxCreate('Orders');
      await client.append('Orders', await compose({ attachments: [createAttachment(name)] }));
      const run = start();
      await run.jobs(index + 1);
      await run.stop();
      await client.mailboxDelete('Orders');
    }
    expect(getNames()).toEqual(['a.csv', 'b.csv']);
  });

  test('the connection test signs in with a password or OAuth 2, and verifies certificates', async () => {
    const testConnection = (overrides: object) =>
      imapConnection.test(
        imapConnection.options.parse({ ...dovecot.options('yard'), ...overrides }),
        new AbortController().signal,
      );
    const url = `imaps://127.0.0.1:${dovecot.tlsPort}`;
    expect(await testConnection({ url, tls: { ca: dovecot.ca } })).toContain('0 messages');
    expect(
      await testConnection({ tls: { ca: dovecot.ca }, user: OAUTH_USER, password: undefined, oauth2: dovecot.oauth2 }),
    ).toContain('0 messages');
    await expect(testConnection({ url })).rejects.toThrow('self-signed');
    await expect(testConnection({ starttls: true })).rejects.toThrow('self-signed');
    await expect(testConnection({ url: `${dovecot.options('yard').url}?tls=true` })).rejects.toThrow('use imaps://');
    await expect(testConnection({ password: 'wrong' })).rejects.toThrow('Authentication failed');
  });
});
