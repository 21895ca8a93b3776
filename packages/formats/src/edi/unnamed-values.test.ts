import { expect, test } from 'vitest';
import { x12 } from '../x12/x12.ts';
import { readSegment, writeSegment } from './edi.test-support.ts';

test.each([
  ['MSG*{note}', 'MSG*Dock opens 07:30, ref: 12', { note: 'Dock opens 07:30, ref: 12' }],
  ['NTE*GEN*{note}', 'NTE*GEN*::see below:', { note: '::see below:' }],
  ['REF*PO*{number}', 'REF*PO*12:34', { number: '12:34' }],
  ['N1*ST*{name}*...', 'N1*ST*A:B*92*7', { name: 'A:B' }],
  ['EB*1**{services[]}', 'EB*1**a:b^c:d', { services: ['a:b', 'c:d'] }],
])('%s keeps the component separator in %s', async (template, segment, expected) => {
  expect(await readSegment(template, segment)).toEqual(expected);
});

test('a number is not cut at a component separator', async () => {
  await expect(readSegment('AMT*1*{amount:number}', 'AMT*1*12:50')).rejects.toThrow('"12:50" is not a number');
});

const lossyCases = [
  ['NAD+BY+++{name}', 'NAD+BY+++KRANICH:AG', '"AG" in component 2 of element 4'],
  ['NAD+BY+++{name}:{name2?}', 'NAD+BY+++A:B:C', '"C" in component 3'],
  ['NAD+BY++++{street}', 'NAD+BY++++Kai::12', '"12" in component 3 of element 5'],
  ['FTX+AAI+++{text}', 'FTX+AAI+++Deliver to gate:7', '"7"'],
  ['IMD+F++:::{text}::{language}', 'IMD+F++:::Bolt:M8:EN', '"M8"'],
  ['CTA+IC+:{name}', 'CTA+IC+:Meier:Anna', '"Anna"'],
  ['GIN+BJ+{serial}', 'GIN+BJ+1+2', 'element 3 holds a further value, "2"'],
  ['PIA+1+{id}:SA', 'PIA+1+A:SA+B:IN', '"B"'],
  ['FTX+AAI+++{texts[]}', 'FTX+AAI+++a*b:c', '"c"'],
  ['CAS*{category}*{reason}*{amount:number}', 'CAS*CO*16*250.10**45*80', 'element 5 holds a further value, "45"'],
  ['CAS*CO**{amount:number}', 'CAS*CO*16*250.10*****45*80', 'element 9 holds a further value, "80"'],
  ['N3*{street}', 'N3*18 QUARRY RD*B', '"B"'],
  ['PO1*1*****VP*{sku}', 'PO1*1*2*EA*3**VP*A*VP*B', '"B"'],
  ['PER*IC**{kind}*{number}', 'PER*IC*ANN*TE*1*FX*2', '"FX"'],
  ['PLB***{reason}:{reference}*{amount:number}', 'PLB*1*20271231*WO:1*5*L6:2*7', '"L6"'],
  ['HI*ABK:{code}', 'HI*ABK:J10*ABF:R05', '"R05"'],
  ['SVC*{procedure}', 'SVC*HC:99213*10', '"99213"'],
  ['SV1*HC:{code}:{modifier?}', 'SV1*HC:99213:25:59', '"59"'],
  ['MSG*{hours}:{minutes}', 'MSG*07:30:15', '"15"'],
];

test.each(lossyCases)('%s refuses %s', async (template, segment, reason) => {
  const error = await readSegment(template, segment).catch((caught) => caught);
  expect(error.message).toContain(reason);
  expect(error.message).toMatch(
    new RegExp(`^segment \\d \\(${segment.slice(0, 3).replace('*', '')}\\): field .*\\.\\.\\." to ignore`),
  );
});

test.each(lossyCases)('%s can ignore the rest of %s', async (template, segment) => {
  const expected = await readSegment(template, segment, { unnamedValues: 'ignore' });
  expect(await readSegment(`${template}${/[+*]/.exec(template)[0]}...`, segment)).toEqual(expected);
});

test.each([
  ['BGM+220+{number}', 'BGM+220+4711+9', { number: '4711' }],
  ['LIN+++{gtin}', 'LIN+1++4099999000104:SRV', { gtin: '4099999000104' }],
  ['NAD+BY+{gln}', 'NAD+BY+401::9++Kranich:AG', { gln: '401' }],
  ['NAD+BY+++{name}', 'NAD+BY+++Kranich: ::::1', { name: 'Kranich' }],
  ['RFF+ON:{order}', 'RFF+ON:5500011089:00010', { order: '5500011089' }],
  ['PRI+AAA:{price:number}', 'PRI+AAA:25:CT::1:PCE', { price: 25 }],
  ['IMD+F++:::{text}', 'IMD+F++:::Bolt::EN', { text: 'Bolt' }],
  ['PIA+1+{id}:SA', 'PIA+1+A:SA+:DR', { id: 'A' }],
  ['CLM*{id}****{facility}', 'CLM*7*5***12:B:1*Y*A', { id: '7', facility: '12' }],
  ['SVC*HC:{code}', 'SVC*HC:99213:25*10', { code: '99213' }],
  ['N1*ST*{name}', 'N1*ST*SUNRISE*92*0412', { name: 'SUNRISE' }],
  ['CAS*CO*{reason}*{amount:number}', 'CAS*CO*16*250.10*1', { reason: '16', amount: 250.1 }],
])('%s ignores the codes in %s', async (template, segment, expected) => {
  expect(await readSegment(template, segment)).toEqual(expected);
});

test.each([
  ['NAD+BY+++{name}:{name2?}', 'NAD+BY+++A:B', { name: 'A', name2: 'B' }],
  ['NAD+BY+++{name}:...+{street}', 'NAD+BY+++A:B:C+Kai', { name: 'A', street: 'Kai' }],
  ['NAD+BY+++{name}:', 'NAD+BY+++A:B', { name: 'A' }],
  ['N3*{street}*', 'N3*A*B', { street: 'A' }],
  ['MSG*{note}:...', 'MSG*07:30', { note: '07' }],
  ['COM+{phone}:...', 'COM+1:TE*2:TE', { phone: '1' }],
])('%s accounts for all of %s', async (template, segment, expected) => {
  expect(await readSegment(template, segment)).toEqual(expected);
});

test('an ellipsis in an element ignores the rest of that element only', async () => {
  await expect(readSegment('NAD+BY+++{name}:...+{street}', 'NAD+BY+++A:B+Kai:12')).rejects.toThrow('field "street"');
});

test('an ellipsis is not written, and must end its segment', async () => {
  expect(await writeSegment('NAD+BY+++{name}:...+...', { name: 'A' })).toBe('NAD+BY+++A');
  const { error } = x12.readOptions.safeParse({ messages: { 850: ['N1*...*{name}'] } });
  expect(error.issues[0].message).toContain('"*..." must be the last element');
});

test('an occurrence with another qualifier is not listed under the first one', async () => {
  await expect(readSegment('COM+{phones[]}:TE', 'COM+1:TE*2:FX')).rejects.toThrow('"2:FX" lacks the code "TE"');
});
