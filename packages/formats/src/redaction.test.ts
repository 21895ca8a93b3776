import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { quoteValue } from './data-error.ts';
import { redactText, registerSecrets } from './redaction.ts';

const KEY = 'k3y/with+odd &"chars"<ü>%41=0123456';
registerSecrets(
  new Map([
    ['KEY', KEY],
    ['HOOK', 'https://hooks.example.com/services/Xy7Qw9Zt41Lm?code=c0d3-c0d3-77&v=2'],
    ['DATABASE', 'postgres://shop:p%40ssw0rd@db.example.com/orders_live'],
    ['PEM', 'line one\r\nline two\r\n'],
    ['SHORT', 'abc'],
  ]),
);

test.each([
  ['plain', KEY],
  ['a URL component', encodeURIComponent(KEY)],
  ['lowercase hexadecimal', encodeURIComponent(KEY).replace(/%../g, (escape) => escape.toLowerCase())],
  ['a URL', encodeURI(KEY)],
  ['a form', new URLSearchParams({ a: KEY }).toString().slice(2)],
  ['a URL inside a URL', encodeURIComponent(encodeURIComponent(KEY))],
  ['JSON', JSON.stringify(KEY).slice(1, -1)],
  ['ASCII-only JSON', JSON.stringify(KEY).slice(1, -1).replace('/', '\\/').replace('ü', '\\u00fc')],
  ['HTML', KEY.replace('&', '&amp;').replaceAll('"', '&quot;').replace('<', '&#60;').replace('>', '&#x3E;')],
  ['base64', Buffer.from(KEY).toString('base64')],
])('redacts a secret written as %s', (_name, echoed) => {
  expect(redactText(`got ${echoed}, 100%`)).toBe('got [secret KEY], 100%');
});

test('redacts the parts of a URL that a server sees', () => {
  expect(redactText('Cannot POST /services/Xy7Qw9Zt41Lm?code=c0d3-c0d3-77&v=2')).toBe(
    'Cannot POST /[secret HOOK]/[secret HOOK]?code=[secret HOOK]&v=2',
  );
  expect(redactText('password p@ssw0rd is wrong for orders_live')).toBe(
    'password [secret DATABASE] is wrong for orders_live',
  );
});

test('redacts a multi-line secret on one line, and credentials of any length, but no very short secret', () => {
  expect(redactText('abc: line one line two; xy', Infinity, ['xy', ''])).toBe('abc: [secret PEM]; ***');
});

test('keeps redacting a secret after it has been replaced', () => {
  registerSecrets(new Map([['ROTATED', 'first-value']]));
  registerSecrets(new Map([['ROTATED', 'second-value']]));
  expect(redactText('first-value second-value')).toBe('[secret ROTATED] [secret ROTATED]');
});

test('no truncation leaves a part of a secret', async () => {
  const echoed = fc.constantFrom(KEY, encodeURIComponent(KEY));
  await fc.assert(
    fc.property(fc.nat(80), echoed, (padding, secret) => {
      const shown = quoteValue(`${'.'.repeat(padding)}${secret}${'.'.repeat(80)}`);
      expect(shown).toMatch(padding < 60 ? /^"\.*\[secret KEY\]\.*…"$/ : /^"\.{60}…"$/);
    }),
    { seed: 1 },
  );
});

test('a secret that a URL splits at "&" and cuts at "#" is redacted in what the server saw', () => {
  registerSecrets(new Map([['SPLIT', 'first-part&second-part#fragment']]));
  expect(redactText('GET /x?key=first-part&second-part')).toBe('GET /x?key=[secret SPLIT]');
  expect(redactText('unknown parameter second-part')).toBe('unknown parameter [secret SPLIT]');
});
