import { expect, test } from 'vitest';
import { createCsv, createTestLibrary } from '../conversion/conversion.test-support.ts';
import { previewProfile } from './preview.ts';

const source = `
read: { format: csv, columns: { qty: integer } }
steps:
  - filter: record.qty > 0
  - script: record.seen = true; return record
  - map: { big: record.qty * 9007199254740993 }
write: { format: jsonl }
responses: [{ type: http, connection: erp }]`;

const runPreview = (profile, sample) =>
  previewProfile(profile, Buffer.from(sample), { name: 'a.csv' }, createTestLibrary());

test('shows the records after each step, and the output', async () => {
  const result = await runPreview(source, createCsv(2));
  expect(result.stages).toEqual([
    {
      name: 'read',
      count: 2,
      records: [
        { id: 'A0', qty: 0 },
        { id: 'A1', qty: 1 },
      ],
    },
    { name: 'filter', count: 1, records: [{ id: 'A1', qty: 1 }] },
    { name: 'script', count: 1, records: [{ id: 'A1', qty: 1, seen: true }] },
    { name: 'map', count: 1, records: [{ big: '9007199254740993' }] },
  ]);
  expect(result.output).toMatchObject({ text: '{"big":9007199254740993}\n', truncated: false });
  expect(JSON.parse(JSON.stringify(result))).toEqual(result);
});

test('is bounded for many records and for a huge one', async () => {
  const many = await runPreview(source, createCsv(10_000));
  expect([many.stages[0].count, many.stages[0].records.length, many.output.truncated]).toEqual([10_000, 50, true]);
  const huge = await runPreview(
    'read: { format: json }',
    JSON.stringify({ lines: Array(100_000).fill('ä'.repeat(9)) }),
  );
  expect(JSON.stringify(huge).length).toBeLessThan(400_000);
  expect(huge.output.text).toMatch(/^\{"lines"/);
});

test('returns an error with its line, or the problems of the profile', async () => {
  const failed = await runPreview(source, 'id,qty\nA,x');
  expect([failed.error.line, failed.output]).toEqual([2, undefined]);
  expect((await runPreview('raed: {}', 'a')).problems).toMatchObject([{ line: 1, column: 1 }]);
});
