import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { parseProfile } from '../definitions/parse-profile.ts';
import { peekRecords } from './peek.ts';

function peekPayload(profile, side, bytes, whole = true) {
  return peekRecords(parseProfile(JSON.stringify(profile), { name: 'a' }).spec, {
    side,
    bytes: Buffer.from(bytes),
    whole,
  });
}

test('reading continues after an invalid record, which is reported', async () => {
  const result = await peekPayload(
    { read: { format: 'csv', columns: { n: 'integer' } } },
    'input',
    gzipSync('n\n1\nx\n3\n'),
  );
  expect(result).toMatchObject({ format: 'csv', records: [{ n: 1 }, { n: 3 }], truncated: false, error: { line: 3 } });
});

test('the incomplete last record of a truncated payload is omitted', async () => {
  const result = await peekPayload({ read: { format: 'jsonl' } }, 'input', '{"n":1}\n{"n":2}\n{"n":3', false);
  expect(result).toEqual({ format: 'jsonl', records: [{ n: 1 }, { n: 2 }], truncated: true, error: null });
});

test('an output is read back as it was written', async () => {
  const csv = await peekPayload({ write: { format: 'csv', delimiter: '|', header: false } }, 'output', 'a,b|c\n');
  expect(csv.records).toEqual([['a,b', 'c']]);
  const xml = await peekPayload(
    { write: { format: 'xml', records: 'Line' } },
    'output',
    '<All><Line><n>1</n></Line></All>',
  );
  expect(xml.records).toEqual([{ n: '1' }]);
  expect(await peekPayload({}, 'output', 'bytes')).toMatchObject({ format: null, records: [] });
});
