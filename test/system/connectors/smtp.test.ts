import { expect, onTestFinished, test } from 'vitest';
import { mailResponse } from '../../../packages/connectors/src/mail/response.ts';
import { smtpConnection } from '../../../packages/connectors/src/mail/smtp-connection.ts';
import { MemoryDeliveryHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { startOauth, startSmtp } from './support/mail-servers.ts';
import { defineResponseScenarios } from './support/scenarios.ts';
import { createCertificate, createTempDirectory } from '../../support/servers.ts';

const envelope = { from: 'Yard <out@yard.example>', to: 'in@acme.example', subject: 'Orders' };
const getAttachment = ({ source }) =>
  Buffer.from(/Content-Disposition: attachment.*?\r\n\r\n(.*?)\r\n--/s.exec(source)![1], 'base64').toString();

async function startTestServer(settings = {}) {
  const server = await startSmtp(settings);
  onTestFinished(server.stop);
  const deliveryHost = new MemoryDeliveryHost();
  const job = (overrides = {}, output = {}) =>
    deliveryHost.job(
      mailResponse,
      { ...server.options(), ...envelope, ...overrides },
      { body: 'a\nb\r\n.\n', ...output },
    );
  return { ...server, job };
}

defineResponseScenarios({
  response: mailResponse,
  guarantee: 'keyed',
  async open() {
    const { port, mails, options } = await startTestServer();
    const getOptionsForPort = (other?: number) => ({ ...options(other), ...envelope });
    return {
      options: getOptionsForPort(),
      network: { port, getOptionsForPort },
      listReceived: async () => mails.map((mail) => JSON.parse(getAttachment(mail))),
      listKeys: async () => mails.map(({ source }) => /^Message-ID: (.*)/m.exec(source)![1]),
    };
  },
});

test('attaches the output unchanged, and hides bcc', async () => {
  const { job, mails } = await startTestServer();
  await job(
    { to: ['a@acme.example', 'b@acme.example'], bcc: 'audit@yard.example', text: 'Attached.' },
    { fileName: 'orders.csv', mediaType: 'text/csv' },
  ).deliver();
  expect(mails[0].to).toEqual(['a@acme.example', 'b@acme.example', 'audit@yard.example']);
  expect(mails[0].source).toMatch(/filename="?orders.csv/);
  expect(mails[0].source).not.toContain('audit@');
  expect(getAttachment(mails[0])).toBe('a\nb\r\n.\n');
});

test('sends the output as the text', async () => {
  const { job, mails } = await startTestServer();
  await job({ output: 'text' }, { body: 'Stock is low' }).deliver();
  expect(mails[0].source).toMatch(/Content-Type: text\/plain; charset=utf-8[^]*\r\n\r\nStock is low/);
});

test('data adds no recipient, header or markup', async () => {
  const { job, mails } = await startTestServer();
  const { to, subject, html } = mailResponse.templates;
  const name = 'Acme, "Nord" <Ltd>';
  const list = `${to(name, '')} <${to('a@acme.example', 'x <')}>, "${to('x", more@other.example, "', '"')}" <b@acme.example>`;
  await job({ to: list, subject: subject('Hi\r\nBcc: more@other.example', ''), html: html('<b>', '') }).deliver();
  expect(mails[0].to).toEqual(['a@acme.example', 'b@acme.example']);
  expect(mails[0].source).toContain('Subject: Hi Bcc: more@other.example\r\n');
  expect(mails[0].source).toContain('&#60;b&#62;');
  expect(() => to('a@acme.example, more@other.example', '')).toThrow('is not one mail address');
  await expect(job({ to: 'nobody' }).deliver()).rejects.toThrow('"to": "nobody" is not a mail address');
  await expect(job({ to: '' }).deliver()).rejects.toThrow('"to" holds no mail address');
});

test('retries only the deferred recipients', async () => {
  const codes = { 'busy@acme.example': 451, 'gone@acme.example': 550 };
  const { job, mails } = await startTestServer({ getRejectionCode: (address) => codes[address] });
  const partialJob = job({ to: 'a@acme.example, busy@acme.example' });
  await expect(partialJob.deliver()).rejects.toMatchObject({
    message: expect.stringContaining('not for busy@'),
    advice: { permanent: false },
  });
  await expect(partialJob.deliver()).rejects.toMatchObject({ advice: { permanent: false } });
  delete codes['busy@acme.example'];
  await partialJob.deliver();
  expect(mails.map(({ to }) => to)).toEqual([['a@acme.example'], ['busy@acme.example']]);
  await expect(job({ to: 'gone@acme.example' }).deliver()).rejects.toMatchObject({ advice: { permanent: true } });
  await expect(job({ password: 'wrong' }).deliver()).rejects.toMatchObject({ advice: { permanent: false } });
});

test('after a partial delivery, a corrected list of recipients gets the mail once each', async () => {
  const { options, mails } = await startTestServer({
    getRejectionCode: (address) => (address.startsWith('typo@') ? 550 : undefined),
  });
  const delivery = { key: 'k', output: {}, signal: new AbortController().signal, staged: undefined };
  const deliver = (to: string) =>
    mailResponse.deliver(mailResponse.options.parse({ ...options(), ...envelope, to, output: 'none' }), {
      ...delivery,
      stage: async (note) => Boolean((delivery.staged = note)),
      shared(_name, open, close) {
        const value = open();
        onTestFinished(() => close(value));
        return value;
      },
    });
  await expect(deliver('a@ACME.example, typo@acme.example')).rejects.toThrow('not for typo@');
  await deliver('a@ACME.example');
  await deliver('a@ACME.example, b@acme.example');
  expect(mails.map(({ to }) => to.join().toLowerCase())).toEqual(['a@acme.example', 'b@acme.example']);
});

test('signs in with OAuth 2 over STARTTLS, and verifies the certificate', async () => {
  const [directory, oauth] = [createTempDirectory(), await startOauth()];
  onTestFinished(() => (directory.remove(), void oauth.stop()));
  const tls = createCertificate(directory.path);
  const { job, mails } = await startTestServer({ tls });
  await job({ password: undefined, oauth2: oauth.oauth2, tls: { ca: tls.ca } }).deliver();
  expect(mails).toMatchObject([{ user: 'yard', secure: true }]);
  await expect(job({ starttls: true }).deliver()).rejects.toThrow('self-signed');
});

test('the connection test signs in, and rejects a server without TLS where that is required', async () => {
  const { options } = await startTestServer();
  const testConnection = (overrides: object) =>
    smtpConnection.test(smtpConnection.options.parse({ ...options(), ...overrides }), new AbortController().signal);
  expect(await testConnection({})).toContain('takes mail');
  await expect(testConnection({ password: 'wrong' })).rejects.toThrow('535');
  await expect(testConnection({ starttls: true })).rejects.toThrow('STARTTLS');
});
