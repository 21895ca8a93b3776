import { posix } from 'node:path';
import { DataError } from '@yardmaster/formats';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { getAlternativePath, escapeDirectory, escapeName, getTargetPath } from './names.ts';

test.each(['../a', 'a/b', 'a\\b', '..', '.profile', 'a\r\nb', 'a\0'])('%j cannot be a name', (value) => {
  expect(() => escapeName(value, '')).toThrow(DataError);
  expect(() => getTargetPath({ directory: 'out' }, value)).toThrow(DataError);
});

test('ordinary data passes unchanged', () => {
  expect(escapeName('Müller & Co. 1..2', '')).toBe('Müller & Co. 1..2');
  expect(escapeName('.csv', 'orders')).toBe('.csv');
  expect(escapeDirectory('2027/01', 'out/')).toBe('2027/01');
  expect(escapeDirectory('', 'out/')).toBe('');
});

test.each(['', '.csv', 'a/', 'ü'.repeat(128)])('the name %j is rejected', (name) => {
  expect(() => getTargetPath({ directory: 'out', name }, 'a.csv')).toThrow(DataError);
});

test('no combination of values and literal text escapes the directory', async () => {
  const value = fc.string({ unit: fc.constantFrom('.', '/', '\\', 'a'), maxLength: 3 });
  const parts = fc.array(fc.tuple(value, fc.constantFrom('', '/', '.x', '-')), { minLength: 1, maxLength: 4 });
  const staysInside = (start, values) => {
    let path = start;
    try {
      for (const [data, text] of values) path += escapeDirectory(data, path) + text;
    } catch (error) {
      return error instanceof DataError;
    }
    return `${posix.resolve('/files', path)}/`.startsWith(`/files/${start}`);
  };
  await fc.assert(fc.property(fc.constantFrom('', 'out/'), parts, staysInside), { seed: 1, numRuns: 3000 });
});

test('an alternative name keeps the extension, and fits the limit', () => {
  expect([0, 1, 2].map((attempt) => getAlternativePath('out/a.csv', '7', attempt))).toEqual([
    'out/a.csv',
    'out/a-7.csv',
    'out/a-7-2.csv',
  ]);
  expect(getAlternativePath(`${'ü'.repeat(125)}.csv`, '7', 1)).toBe(`${'ü'.repeat(124)}-7.csv`);
});
