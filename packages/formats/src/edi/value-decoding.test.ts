import { isUtf8 } from 'node:buffer';
import { expect, test } from 'vitest';
import { loadIconv } from '../text/charsets.ts';
import { decodeValue } from './value-decoding.ts';

test.each([
  ...[
    'PORT SPÓŁKA Z O.O.',
    'RÓŻA',
    'SÓŁ',
    'CZĘŚCI',
    'KSIĘŻNA',
    'VÝŠKA',
    'RŮŽE',
    'TĚŽBA',
    'LÍŠKA',
    'Úžice',
    'Plášť',
  ].map((text) => [text, 'iso-8859-2']),
  ['ЧП 12', 'iso-8859-5'],
  ['NESTLÉ® 500', 'iso-8859-1'],
  ['CAFÉ\xa0NOIR', 'iso-8859-1'],
])('%s in %s is read although its bytes are valid UTF-8', (text, encoding) => {
  const bytes = loadIconv().encode(text, encoding);
  expect(isUtf8(bytes)).toBe(true);
  expect(decodeValue(bytes.toString('latin1'), encoding)).toBe(text);
});

test.each([
  ...'München MüLLER CAFé SPÓŁKA Kraków ósmy może Košice Timișoara Việt Mu\u0308ller'.split(' '),
  ...'мама Αθήνα 天津 A座 10μm 20° 5€ Anna’s a😀'.split(' '),
])('%s in UTF-8 is refused under the name of a single-byte set', (text) => {
  for (const part of [1, 2, 5, 7, 9]) {
    expect(() => decodeValue(Buffer.from(text).toString('latin1'), `iso-8859-${part}`)).toThrow('looks like UTF-8');
  }
});
