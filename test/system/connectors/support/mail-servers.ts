import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { ImapFlow } from 'imapflow';
import { SMTPServer } from 'smtp-server';
import {
  createCertificate,
  findFreePorts,
  createTempDirectory,
  startServer,
  unprivileged,
} from '../../../support/servers.ts';

export const PASSWORD = 'open-sesame';
const TOKEN = 'token-for-mail';
export const OAUTH_USER = 'orders@acme.example';

/** Issues `TOKEN`, and serves Dovecot's introspection requests. */
export async function startOauth() {
  const createReply = (path: string | undefined, form: URLSearchParams) =>
    path === '/token'
      ? { access_token: TOKEN, expires_in: 3600 }
      : { email: OAUTH_USER, active: form.get('token') === TOKEN };
  const server = createServer((request, response) => {
    response.setHeader('content-type', 'application/json');
    void text(request).then((form) =>
      response.end(JSON.stringify(createReply(request.url, new URLSearchParams(form)))),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    oauth2: { tokenUrl: `${url}/token`, clientId: 'yard', clientSecret: 'secret' },
    stop: () => server.close(),
  };
}

/** Any user name signs in with `PASSWORD`, and has a separate mailbox. */
export async function startDovecot() {
  const directory = createTempDirectory(unprivileged);
  const [port, tlsPort] = await findFreePorts(2);
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const oauth = await startOauth();
  const readId = (flag: string) => execFileSync('id', [flag], { ...unprivileged, encoding: 'utf8' }).trim();
  writeFileSync(
    join(directory.path, 'oauth2.conf'),
    `introspection_url = ${oauth.url}/introspect\nintrospection_mode = post\nactive_attribute = active\nactive_value = true\n`,
  );
  const formatBlock = (name: string, ...lines: string[]) => `${name} {\n${lines.join('\n')}\n}`;
  const settings = [
    `base_dir = ${directory.path}/run`,
    `state_dir = ${directory.path}/state`,
    `log_path = ${directory.path}/log`,
    'protocols = imap',
    'listen = 127.0.0.1',
    `default_internal_user = ${readId('-un')}`,
    `default_login_user = ${readId('-un')}`,
    `default_internal_group = ${readId('-gn')}`,
    'first_valid_uid = 1',
    `ssl_cert = <${certFile}`,
    `ssl_key = <${keyFile}`,
    'auth_mechanisms = plain xoauth2 oauthbearer',
    'auth_failure_delay = 0',
    'mail_location = maildir:~/mail',
    'mail_fsync = never',
    formatBlock(
      'passdb',
      'driver = oauth2',
      'mechanisms = xoauth2 oauthbearer',
      `args = ${directory.path}/oauth2.conf`,
    ),
    formatBlock('passdb', 'driver = static', 'mechanisms = plain', `args = password=${PASSWORD}`),
    formatBlock(
      'userdb',
      'driver = static',
      `args = uid=${readId('-u')} gid=${readId('-g')} home=${directory.path}/home/%u`,
    ),
    formatBlock('service anvil', 'chroot =', formatBlock('unix_listener anvil-auth-penalty', 'mode = 0')),
    formatBlock(
      'service imap-login',
      'chroot =',
      formatBlock('inet_listener imap', `port = ${port}`),
      formatBlock('inet_listener imaps', `port = ${tlsPort}`),
    ),
  ];
  const file = join(directory.path, 'dovecot.conf');
  writeFileSync(file, `${settings.join('\n')}\n`);
  const open = async (user: string) => {
    const client = new ImapFlow({
      host: '127.0.0.1',
      port,
      secure: false,
      doSTARTTLS: false,
      auth: { user, pass: PASSWORD },
      logger: false,
    });
    await client.on('error', () => {}).connect();
    return client;
  };
  const server = await startServer('dovecot', ['-F', '-c', file], {
    port,
    ...unprivileged,
    ready: async () => (await open('probe')).logout(),
  });
  return {
    port,
    tlsPort,
    ca,
    getMaildir: (user: string) => join(directory.path, 'home', user, 'mail'),
    oauth2: oauth.oauth2,
    open,
    options: (user: string, proxyPort = port) => ({ url: `imap://127.0.0.1:${proxyPort}`, user, password: PASSWORD }),
    stop: () => server.stop().then(oauth.stop).then(directory.remove),
  };
}

interface Received {
  to: string[];
  user: string;
  secure: boolean;
  source: string;
}

/** `getRejectionCode` returns the reply code for a recipient to reject. */
export async function startSmtp({
  getRejectionCode = (_address: string): number | undefined => undefined,
  tls = undefined as ReturnType<typeof createCertificate> | undefined,
} = {}) {
  const mails: Received[] = [];
  const createRejection = (responseCode: number) => Object.assign(new Error('not here'), { responseCode });
  const server = new SMTPServer({
    ...(tls ? { key: readFileSync(tls.keyFile), cert: tls.ca } : { disabledCommands: ['STARTTLS'] }),
    allowInsecureAuth: true,
    authMethods: ['PLAIN', 'XOAUTH2'],
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ username, password, accessToken }, _session, done) =>
      password === PASSWORD || accessToken === TOKEN ? done(null, { user: username }) : done(createRejection(535)),
    onRcptTo: ({ address }, _session, done) =>
      done(getRejectionCode(address) && createRejection(getRejectionCode(address)!)),
    onData(stream, { envelope, user, secure }, done) {
      const to = envelope.rcptTo.map(({ address }) => address);
      void buffer(stream).then((bytes) => (mails.push({ to, user, secure, source: bytes.toString() }), done()));
    },
  });
  await once(server.on('error', () => {}).listen(0, '127.0.0.1'), 'listening');
  const { port } = server.server.address();
  const options = (proxyPort = port) => ({ url: `smtp://127.0.0.1:${proxyPort}`, user: 'yard', password: PASSWORD });
  return { port, mails, options, stop: () => new Promise<void>((resolve) => server.close(resolve)) };
}
