// The tested values are read from docs/reference/limits.md, so that the page and the code cannot diverge.
import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';

const SCALES = { Ki: 1024, Mi: 1024 ** 2 };

export const ROWS = readFileSync(new URL('../../../docs/reference/limits.md', import.meta.url), 'utf8')
  .split('\n## ')[0]
  .split('\n')
  .filter((line) => line.startsWith('|'))
  .slice(2)
  .map((line) => line.split('|').map((cell) => cell.trim()))
  .map(([, , limitName, limitValue]) => ({ what: limitName, figure: limitValue }));

export function getLimitValue(limitName: string) {
  const [, digits, scale] = /(\d[\d,]*)(?: (Ki|Mi))?/.exec(ROWS.find((row) => row.what === limitName)!.figure)!;
  return Number(digits.replaceAll(',', '')) * (SCALES[scale] ?? 1);
}

/** `attempt` must succeed at the limit and fail just above it. `roughly` allows a margin of 1%. */
export function testLimit(
  limitName: string,
  expectedError: RegExp,
  attempt: (size: number) => unknown,
  { roughly = false } = {},
) {
  test(limitName, async () => {
    const limitValue = getLimitValue(limitName);
    const margin = roughly ? Math.ceil(limitValue / 100) : 0;
    await attempt(limitValue - margin);
    await expect(async () => void (await attempt(limitValue + (margin || 1)))).rejects.toThrow(expectedError);
  });
}

/** Tests truncation at the limit. `kept` resolves with the retained size of an input of `size`. */
export function testTruncation(limitName: string, kept: (size: number) => Promise<number>) {
  test(limitName, async () => {
    const limitValue = getLimitValue(limitName);
    expect([await kept(limitValue), await kept(limitValue + 1)]).toEqual([limitValue, limitValue]);
  });
}

/** Tests a row with a custom `check`. */
export function testBoundary(limitName: string, check: (limitValue: number) => Promise<void>) {
  test(limitName, () => check(getLimitValue(limitName)));
}

/** Checks the peak RSS, since the heap limit excludes buffers. */
export function expectPeakMemoryBelow(mebibytes: number) {
  afterAll(() => expect(process.resourceUsage().maxRSS / 1024).toBeLessThan(mebibytes));
}

export const createText = (length: number) => 'x'.repeat(length);
export const createArray = <T>(length: number, create: (index: number) => T) =>
  Array.from({ length }, (_, index) => create(index));
export const createNestedText = (depth: number, open: string, close: string, core = '') =>
  open.repeat(depth) + core + close.repeat(depth);
