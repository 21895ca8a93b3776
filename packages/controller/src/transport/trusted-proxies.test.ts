import { createAddressMatcher } from '@yardmaster/node';
import { expect, test } from 'vitest';
import { resolveProxiedPeer } from './trusted-proxies.ts';

const isProxy = createAddressMatcher(['10.0.0.0/24', 'fd00::1']);

test.each([
  ['a caller that is no proxy', '192.0.2.9', '192.0.2.1', '192.0.2.9'],
  ['one proxy', '10.0.0.1', '192.0.2.1', '192.0.2.1'],
  ['a proxy seen on a dual-stack port', '::ffff:10.0.0.1', '192.0.2.1', '192.0.2.1'],
  ['two proxies', 'fd00::1', '192.0.2.1, 10.0.0.2', '192.0.2.1'],
  ['an address that the caller wrote itself', '10.0.0.1', '10.0.0.7, 192.0.2.66, 192.0.2.1', '192.0.2.1'],
  ['an address with a port', '10.0.0.1', '192.0.2.1:4711', '192.0.2.1'],
  ['an IPv6 address with a port', '10.0.0.1', '[2001:db8::1]:4711', '2001:db8::1'],
  ['an entry that is no address', '10.0.0.1', '192.0.2.66, unknown', '10.0.0.1'],
  ['no header', '10.0.0.1', undefined, '10.0.0.1'],
])('%s', (_, address, header, expected) => {
  expect(resolveProxiedPeer({ address, secure: false }, { 'x-forwarded-for': header }, isProxy).address).toBe(expected);
});

test('only a trusted proxy tells the scheme', () => {
  const secure = (address, scheme, own = false) =>
    resolveProxiedPeer({ address, secure: own }, { 'x-forwarded-proto': scheme }, isProxy).secure;
  expect([secure('10.0.0.1', 'https'), secure('10.0.0.1', undefined, true)]).toEqual([true, true]);
  expect([secure('192.0.2.9', 'https'), secure('10.0.0.1', 'http', true)]).toEqual([false, false]);
});
