import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync, chownSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { imapAgent } from '../../../packages/connectors/src/mail/imap-agent.ts';
import { hashParts } from '../../../packages/connectors/src/mail/mailbox-identity.ts';
import { MemoryAgentHost } from '../../../packages/connectors/src/memory.test-support.ts';
import { isRoot, isProgramMissing, unprivileged } from '../../support/servers.ts';
import { startDovecot } from './support/mail-servers.ts';

type Dovecot = Awaited<ReturnType<typeof startDovecot>>;

const UID_VALIDITY = 1;

describe.skipIf(isProgramMissing('IMAP', 'dovecot'))('a migration to another server with the same UIDVALIDITY', () => {
  let [oldServer, newServer]: Dovecot[] = [];
  beforeAll(async () => void ([oldServer, newServer] = [await startDovecot(), await startDovecot()]));
  afterAll(() => Promise.all([oldServer.stop(), newServer.stop()]));

  function createAccount(after: string) {
    const user = randomUUID();
    const agentHost = new MemoryAgentHost();
    return {
      user,
      agentHost,
      getBodies: () => agentHost.jobs.map(({ body }) => String(body).trim()),
      /** Replaces the mailbox with one whose UIDs start at 1. */
      fillMailbox: async (server: Dovecot, bodies: string[]) => {
        const maildir = server.getMaildir(user);
        rmSync(maildir, { recursive: true, force: true });
        const uidList = join(maildir, 'dovecot-uidlist');
        mkdirSync(maildir, { recursive: true });
        writeFileSync(uidList, `3 V${UID_VALIDITY} N1\n`);
        for (const path of isRoot ? [uidList, maildir, dirname(maildir), dirname(dirname(maildir))] : [])
          chownSync(path, unprivileged.uid!, unprivileged.gid!);
        const client = await server.open(user);
        for (const body of bodies) {
          const { uidValidity } = await client.append('INBOX', `Message-ID: <${body}@acme.example>\r\n\r\n${body}\r\n`);
          expect(uidValidity).toBe(BigInt(UID_VALIDITY));
        }
        await client.logout();
      },
      /** Runs the agent until its first poll has ended. */
      poll: async (server: Dovecot) => {
        agentHost.problem = 'not polled';
        const run = agentHost.start(imapAgent, { ...server.options(user), take: 'text', after, every: '1d' });
        await run.until(() => agentHost.problem === null);
        await run.stop();
      },
    };
  }

  test.each([
    ['archive', 'another URL', ['c', 'd', 'e']],
    ['leave', 'another URL', ['c']],
    ['delete', 'the same URL', ['c', 'd', 'e']],
    ['leave', 'the same URL', ['a', 'c']],
    ['leave', 'another URL', ['a', 'b', 'c']],
  ])('with after: %s and %s, ingests each of %j once', async (after, url, bodies) => {
    const { fillMailbox, poll, getBodies } = createAccount(after);
    await fillMailbox(oldServer, ['a', 'b']);
    await poll(oldServer);
    const server = url === 'the same URL' ? oldServer : newServer;
    await fillMailbox(server, bodies);
    await poll(server);
    await poll(server);
    expect(getBodies()).toEqual([...new Set(['a', 'b', ...bodies])]);
  });

  test('resumes from the cursor and the keys of release 0.1.0, and detects a later migration', async () => {
    const { user, agentHost, fillMailbox, poll, getBodies } = createAccount('leave');
    await fillMailbox(oldServer, ['a', 'b', 'c']);
    const identity = hashParts(user, 'INBOX', String(UID_VALIDITY));
    const cursor = { source: hashParts(identity, 'text', '*', undefined, undefined), uid: 1, stored: [] };
    const input = { body: Buffer.from('b'), info: {}, key: `imap:${identity}:2:1`, cursor };
    await agentHost.start(
      { ...imapAgent, run: async (_, context) => void (await context.submit(input)) },
      oldServer.options(user),
    ).ended;
    await poll(oldServer);
    await fillMailbox(newServer, ['d', 'e', 'f']);
    await poll(newServer);
    expect(getBodies()).toEqual(['b', 'c', 'd', 'e', 'f']);
  });
});
