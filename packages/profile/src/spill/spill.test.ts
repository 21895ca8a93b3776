import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseExactNumber } from '@yardmaster/formats';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { convert } from '../steps.test-support.ts';
import { MEMORY_BUDGET } from './sorter.ts';

const directory = mkdtempSync(join(tmpdir(), 'spill-'));
afterEach(() => vi.unstubAllEnvs());
afterAll(() => rmSync(directory, { recursive: true }));

const RECORD_COUNT = 4000;
const filler = `€\t\n\ud800${'x'.repeat((2.5 * MEMORY_BUDGET) / RECORD_COUNT)}`;
const largeInteger = parseExactNumber('9007199254740993');
const records = Array.from({ length: RECORD_COUNT }, (_, n) => ({
  n,
  key: (n * 7919) % 3001,
  long: largeInteger,
  filler,
}));
const firstPerKey = records.slice(0, 3001);
const createIntegrityCondition = (name) => `${name}.long === 9007199254740993 && ${name}.filler === input.name`;
const convertWithFiller = (steps, input = records) =>
  convert(steps, input, { size: 100, scope: { input: { name: filler } } });

const cases = [
  [
    'sort',
    [{ sort: 'record.key' }, { filter: createIntegrityCondition('record') }, { map: 'record.n' }],
    records.toSorted((a, b) => a.key - b.key).map(({ n }) => n),
  ],
  [
    'distinct',
    [{ distinct: 'record.key' }, { filter: createIntegrityCondition('record') }, { map: 'record.n' }],
    firstPerKey.map(({ n }) => n),
  ],
  [
    'group',
    [
      { group: 'record.key' },
      { map: `record.records.filter(line => ${createIntegrityCondition('line')}).map(line => line.n)` },
    ],
    firstPerKey.map(({ n }) => (n + 3001 < RECORD_COUNT ? [n, n + 3001] : [n])),
  ],
  [
    'group with totals',
    [{ group: { by: 'record.key', sum: { total: 'record.n' } } }, { map: 'record.total' }],
    firstPerKey.map(({ n }) => (n + 3001 < RECORD_COUNT ? 2 * n + 3001 : n)),
  ],
];

test.each(cases)('%s returns the same result when spilled, and leaves no file', async (_, steps, expected) => {
  vi.stubEnv('TMPDIR', directory);
  expect(await convertWithFiller(steps)).toEqual(expected);
  expect(readdirSync(directory)).toEqual([]);
});

test.each(cases)('%s spills only above its memory budget', async (_, steps) => {
  vi.stubEnv('TMPDIR', join(directory, 'missing'));
  expect(await convertWithFiller(steps, records.slice(0, 10))).toHaveLength(10);
  await expect(convertWithFiller(steps)).rejects.toThrow('ENOENT');
});

const text = 'x'.repeat(0.45 * MEMORY_BUDGET);
const largeRecords = Array.from({ length: 14 }, (_, n) => ({ n, text }));

test('records too large for one merge pass are merged in several passes', async () => {
  const order = await convertWithFiller([{ sort: 'record.n % 4' }, { map: 'record.n' }], largeRecords);
  expect(order).toEqual([0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 3, 7, 11]);
});

test('a group above the record size limit is rejected', async () => {
  await expect(convertWithFiller([{ group: '1' }], largeRecords)).rejects.toThrow(
    'the group 1 is larger than the limit of 32 MiB',
  );
});
