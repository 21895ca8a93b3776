import { z } from 'zod';
import type { Agent } from '../connector.ts';
import { interval, sleepUnlessAborted } from '../schedule.ts';
import { imapAccount } from './account.ts';
import { imapConnection, withImap } from './imap-connection.ts';
import { MailboxReader, mailboxOptions } from './mailbox-reader.ts';

const options = z
  .strictObject({
    ...imapAccount.shape,
    ...mailboxOptions.shape,
    every: interval
      .prefault('1m')
      .describe('The polling interval. A new-mail notification from the server triggers a poll immediately.'),
  })
  .refine(({ after, archive, mailbox }) => after !== 'archive' || archive.toLowerCase() !== mailbox.toLowerCase(), {
    path: ['archive'],
    error: 'must differ from "mailbox"',
  });

export const imapAgent: Agent<typeof options> = {
  type: 'imap',
  description: 'Makes a job of each attachment or message in a mailbox.',
  options,
  connection: imapConnection,
  async run(options, context) {
    const { signal } = context;
    let wakeController = new AbortController();
    const wake = (): void => wakeController.abort();
    signal.addEventListener('abort', wake);
    try {
      await withImap(options, signal, async (session) => {
        session.client.on('exists', wake).on('close', wake);
        const reader = await MailboxReader.open(session, options, context);
        while (!signal.aborted) {
          wakeController = new AbortController();
          if (!session.client.usable) throw new Error('the server closed the connection');
          await reader.poll();
          await sleepUnlessAborted(options.every, wakeController.signal);
        }
      });
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      signal.removeEventListener('abort', wake);
    }
  },
};
