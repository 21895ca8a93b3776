import { parseJson } from '@yardmaster/formats';
import { expect, test } from 'vitest';
import { compileSchema } from './json-schema.ts';

const validateUnique = compileSchema({ uniqueItems: true });

test.each(['[1,"1",true,"true",null,[1],{"0":1}]', '[{"id":9007199254740993},{"id":9007199254740992}]', '[]'])(
  'the items of %s are unique',
  (text) => expect(() => validateUnique(parseJson(text))).not.toThrow(),
);

test.each(['[{"a":1,"b":[2]},0,{"b":[2.0],"a":1}]', '[0,1,-0]', '[1e400,1,10e399]'])('%s has a duplicate', (text) =>
  expect(() => validateUnique(parseJson(text))).toThrow('duplicate items (items ## 0 and 2 are identical)'),
);

test('uniqueItems: false allows duplicates', () => {
  expect(() => compileSchema({ uniqueItems: false })([1, 1])).not.toThrow();
});

test('uniqueItems reads each item a constant number of times', () => {
  let readCount = 0;
  const items = Array.from({ length: 3000 }, (_, index) => ({
    get id() {
      readCount++;
      return index;
    },
  }));
  validateUnique(items);
  expect(readCount).toBeLessThan(3 * items.length);
});

// Quadratic time would be minutes for each of these, far beyond the test timeout.
test('contains gathers the errors of a reference in linear time', () => {
  const node = { type: 'object', properties: { next: { $ref: '#/$defs/node' } } };
  const validate = compileSchema({ $defs: { node }, contains: { $ref: '#/$defs/node' } });
  expect(() => validate(Array.from({ length: 300_000 }, () => 1))).toThrow('must contain at least 1 valid item');
});

test('the format url is checked in linear time', () => {
  const validate = compileSchema({ format: 'url' });
  expect(() => validate('https://user:secret@example.com:8080/a?b')).not.toThrow();
  expect(() => validate(`http://${':'.repeat(500_000)}`)).toThrow('must match format "url"');
});

test('string literals in a schema are not rewritten as generated code', () => {
  expect(() => compileSchema({ const: 'vErrors.concat(a)' })('vErrors.concat(a)')).not.toThrow();
});
