import { expect, test } from 'vitest';
import { createTicket, redeemTicket } from './tickets.ts';

test('an upload ticket from before a restore is rejected, and a later one is accepted', () => {
  const keepText = (_purpose, text) => text;
  const node = { keyring: { encrypt: keepText, decrypt: keepText }, membership: { now: () => 5000 } };
  const payload = { blob: 'a', size: 300_000 };
  const ticket = createTicket(node, 'upload', payload);
  expect(redeemTicket(node, 'upload', ticket, 4999)).toEqual(payload);
  expect(() => redeemTicket(node, 'upload', ticket, 5000)).toThrow('restored from a backup; submit it again');
});
