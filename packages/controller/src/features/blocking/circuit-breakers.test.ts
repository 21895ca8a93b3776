import { expect, test } from 'vitest';
import { CircuitBreakers } from './circuit-breakers.ts';

const blockKey = 'orders http erp';
const down = (job, overrides = {}) => ({
  gate: blockKey,
  down: { job, message: 'refused', isLast: false, ...overrides },
});

test('the first job to fail probes, and jobs already running do not change the breaker', () => {
  const breakers = new CircuitBreakers();
  expect([breakers.handleTargetStatus(down('1'), 0), breakers.handleTargetStatus(down('2'), 0)]).toEqual([true, false]);
  expect(breakers.list).toEqual([[blockKey, ['1']]]);
  expect(breakers.handleTargetStatus({ gate: blockKey }, 0)).toBe(true);
  expect(breakers.list).toEqual([]);
});

test('the next probe is at most five seconds away, at once after a last attempt, and never before Retry-After', () => {
  const breakers = new CircuitBreakers();
  const probeAt = (status) => breakers.handleTargetStatus(status, 0) && breakers.byBlockKey.get(blockKey)!.probeAt;
  expect(Array.from({ length: 20 }, () => probeAt(down('1'))).at(-1)).toBe(5000);
  expect(probeAt(down('1', { retryAfterMs: 60_000 }))).toBe(60_000);
  expect(probeAt(down('1', { isLast: true }))).toBe(0);
  expect(breakers.list).toEqual([[blockKey, []]]);
});

test('an outage is deleted only once it blocks no job', () => {
  const breakers = new CircuitBreakers();
  breakers.handleTargetStatus(down('1'), 0);
  expect([breakers.deleteIdle([], 1000), breakers.deleteIdle([blockKey], 1e6), breakers.deleteIdle([], 1e6)]).toEqual([
    false,
    false,
    true,
  ]);
});
