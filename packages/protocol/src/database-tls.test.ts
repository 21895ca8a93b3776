import { expect, test } from 'vitest';
import { parseDatabaseTls } from './database-tls.ts';

const parse = (query: string) => parseDatabaseTls(`mysql://db/shop?${query}`, (path) => `content of ${path}`);

test.each([
  'ssl-mode=REQUIRED',
  'sslmode=require',
  'sslMode=VERIFY_IDENTITY',
  'SSL_MODE=preferred',
  'sslmode=allow',
  'sslmode=verify-ca',
  'ssl=true',
  'ssl=1',
  'tls=true',
  'useSSL=true&requireSSL=false',
  'sslaccept=strict',
  'sslrootcert=system',
  'ssl={"rejectUnauthorized":true}',
])('%s requires a verified certificate', (query) => {
  expect(parse(query)).toEqual({ url: 'mysql://db/shop', ssl: { rejectUnauthorized: true } });
});

test.each([
  ['sslmode=disable&sslrootcert=ca.pem', false],
  ['useSSL=false', false],
  ['application_name=ssl', undefined],
  ['sslmode=no-verify', { rejectUnauthorized: false }],
  ['uselibpqcompat=true&sslmode=require', { rejectUnauthorized: false }],
  [
    'ssl-ca=a&sslcert=b&sslkey=c',
    { rejectUnauthorized: true, ca: 'content of a', cert: 'content of b', key: 'content of c' },
  ],
  [
    'sslmode=verify-ca&sslrootcert=a',
    { rejectUnauthorized: true, ca: 'content of a', checkServerIdentity: expect.any(Function) },
  ],
])('%s gives %o', (query, expected) => expect(parse(query).ssl).toEqual(expected));

test.each(['sslmode=requier', 'sslmode=', 'ssl', 'sslmod=require', 'tls-version=1.3', 'gssencmode=require'])(
  '%s is rejected',
  (query) => expect(() => parse(query)).toThrow(`TLS parameter "${query.split('=')[0]}"`),
);

test('keeps the other parameters as they are written', () => {
  expect(parseDatabaseTls('postgres://yard@/shop?host=%2Ftmp&sslmode=require&options=-c%20a%3Db', String).url).toBe(
    'postgres://yard@/shop?host=%2Ftmp&options=-c%20a%3Db',
  );
});
