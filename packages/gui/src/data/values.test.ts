import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { buildFieldExpression } from './values.ts';

test('identifiers use dot notation, and other keys use brackets', () => {
  expect(buildFieldExpression(['lines', 0, 'Größe', '@unit'])).toBe("record.lines[0].Größe['@unit']");
});

test.each(['Post code', "it's", 'say "so"', 'a\\b', 'Order #', 'Note: urgent', 'two\nlines', '1st', ''])(
  'the expression for the field %j reads it, written into YAML as it is',
  (name) => {
    const { field } = parse(`field: ${buildFieldExpression([name])}`);
    expect(runInNewContext(field, { record: { [name]: 'found' } })).toBe('found');
  },
);
