import { expect, test } from 'vitest';
import { formatAge, formatDuration, formatCompact, formatBytes } from './format.ts';

test('a duration that rounds up is shown in the next unit', () => {
  const formatted = [0, 999, 999.6, 59_940, 59_990, 3_599_900, 5_400_000].map(formatDuration);
  expect(formatted).toEqual(['0 ms', '999 ms', '1 s', '59.9 s', '1 min 0 s', '1 h 0 min', '1 h 30 min']);
});

test('sizes and rates keep three digits', () => {
  expect([0, 999, 1000, 65_536, 2_500_000_000].map(formatBytes)).toEqual(['0 B', '999 B', '1 kB', '65.5 kB', '2.5 GB']);
  expect([0, 0.0333, 12.345, 48_211].map(formatCompact)).toEqual(['0', '0.03', '12.3', '48.2K']);
});

test('an age can be in the past or the future', () => {
  expect([500, 5000, 7_300_000, -240_000].map(formatAge)).toEqual(['just now', '5 s ago', '2 h ago', 'in 4 min']);
});
