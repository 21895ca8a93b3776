import { expect, test } from 'vitest';
import { convert } from './conversion.test-support.ts';

const INPUT =
  '<Order xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><Note>Do <b>not</b> ship.</Note>' +
  '<Shipped xsi:nil="true"/><Weight unit="kg" xsi:nil="true"/></Order>';

async function convertOrder(profile) {
  const { text, error } = await convert(JSON.stringify(profile), INPUT);
  return error?.message ?? text.trim();
}

test.each(['Shipped', 'Weight'])('the nil element %s is blank, false and null in expressions', async (name) => {
  const field = `record.${name}`;
  const map = `[isBlank(${field}), ${field} ? 1 : 0, text(${field}), number(${field}), date(${field})]`;
  expect(await convertOrder({ read: { format: 'xml' }, steps: [{ map }], write: { format: 'jsonl' } })).toBe(
    '[true,0,null,null,null]',
  );
});

test.each([{ set: { Id: '1' } }, { distinct: 'record.Shipped' }, { sort: 'text(record.Note)' }])(
  'mixed content and nil survive the step %j',
  async (step) => {
    const read = { format: 'xml', prefixes: true };
    const steps = [step, { map: 'text(record.Note)' }];
    expect(await convertOrder({ read, steps, write: { format: 'text' } })).toBe('Do not ship.');
    const output = await convertOrder({ read, steps: [step], write: { format: 'xml', indent: 0 } });
    expect(output).toContain(
      '<Note>Do <b>not</b> ship.</Note><Shipped xsi:nil="true"/><Weight unit="kg" xsi:nil="true"/>',
    );
  },
);
