import { expect, test } from 'vitest';
import { AllowList } from './allow-list.ts';

const list = new AllowList({
  allowNames: ['worker-*', 'main'],
  allowAddresses: ['10.0.0.0/24', '192.168.1.7', 'fd00::/8'],
});

test.each(['10.0.0.200', '::ffff:10.0.0.200', '192.168.1.7', 'fd12::1'])('%s may join', (address) => {
  expect(list.getRejectionReason(address, 'worker-1')).toBeUndefined();
});

test.each(['10.0.1.1', '::ffff:10.0.1.1', '192.168.1.70', '::1', ''])('the address "%s" may not', (address) => {
  expect(list.getRejectionReason(address, 'main')).toMatch(/allowAddresses/);
});

test('a name must match as a whole, and empty lists allow all', () => {
  expect(list.getRejectionReason('10.0.0.1', 'main-2')).toMatch(/allowNames/);
  expect(new AllowList({ allowNames: [], allowAddresses: [] }).getRejectionReason('10.9.9.9', 'any')).toBeUndefined();
});
