import { expect, test } from 'vitest';
import { validateJsonBody } from './form-result.ts';

const validateValue = (field, json) => String(validateJsonBody(`{"x":${json}}`, { x: { optional: false, ...field } }));

test.each([
  [{ type: 'integer' }, '1.5', 'whole number'],
  [{ type: 'integer' }, '1.00000000000000000001', 'whole number'],
  [{ type: 'number', max: 10 }, '10.00000000000000000001', 'at most 10'],
  [{ type: 'number' }, '"7"', 'must be a number'],
  [{ type: 'boolean' }, '"false"', 'true or false'],
  [{ type: 'date' }, '"2027-02-30"', 'must be a date'],
  [{ type: 'text' }, '"  "', 'is missing'],
  [{ type: 'text', max: 2 }, '"abc"', 'at most 2 characters'],
  [{ type: 'text' }, '"a","__proto__":1', 'no field "__proto__"'],
  [{ type: 'text' }, '', 'not JSON'],
])('the field %j rejects %s', (field, json, cause) => {
  expect(() => validateValue(field, json)).toThrow(cause);
});

test.each([
  [{ type: 'integer', min: 0 }, '12345678901234567891'],
  [{ type: 'number', min: 0 }, '0'],
  [{ type: 'boolean' }, 'false'],
  [{ type: 'date' }, '"2028-02-29"'],
  [{ type: 'choice', options: ['a'], optional: true }, 'null'],
])('the field %j accepts %s unchanged', (field, json) => {
  expect(validateValue(field, json)).toBe(`{"x":${json}}`);
});
