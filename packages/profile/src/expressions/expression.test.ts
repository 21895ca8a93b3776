import { DataError } from '@yardmaster/formats';
import { describe, expect, test } from 'vitest';
import { checkExpression, checkTemplate, compileExpression, compileTemplate, ProfileError } from '../index.ts';
import { evaluate, createLibrary } from '../steps.test-support.ts';

const record = `{
  "a": "288", "b": "12", "blank": "", "none": null, "price": 19.99, "qty": 3, "long": 9007199254740993,
  "name": "Acme", "no": "false", "tags": ["x", "y"], "empty": [], "dollars": "$& $1",
  "amount": { "@currency": "EUR", "#text": "1.50" }, "__proto__": "own",
  "lines": [{ "qty": 10, "price": 0.1 }, { "qty": 9, "price": 0.2 }]
}`;

test.each([
  ['1.1 * 3', '3.3'],
  ['0.1 + 0.2 === 0.3', 'true'],
  ['record.price * record.qty', '59.97'],
  ['record.long + 1', '9007199254740994'],
  ['record.long > 9007199254740992', 'true'],
  ['record.long === 9007199254740993', 'true'],
  ['typeof record.long', '"number"'],
  ['1 / 3', '0.33333333333333333333'],
  ['1e-30 / 4 * 4 === 1e-30', 'true'],
  ['10 / record.qty * 3', '10'],
  ['round(0.1 / 12 * 3, 2)', '0.03'],
  ['1 / 3 + 1 / 3 + 1 / 3 === 1', 'true'],
  ['-(1 / 3) * 6 - 2 / (2 / 3)', '-5'],
  ['1 - 1 / 3', '0.66666666666666666667'],
  ['record.long / 8 + 0.0000000000000000000005', '1125899906842624.1250000000000000000005'],
  ["1 / 4 * 2 + ' kg'", '"0.5 kg"'],
  ['${record.qty > 2}', 'true'],
  ['2 ** 64', '18446744073709551616'],
  ['2 ** -2', '0.25'],
  ['5.1 % 0.2', '0.1'],
  ["'PO-' + record.qty", '"PO-3"'],
  ["record.a + '/' + record.b", '"288/12"'],
  ['text(record.a) + record.b', '"28812"'],
  ['record.name.toUpperCase() + record.qty', '"ACME3"'],
  ['number(record.a) + number(record.b)', '300'],
  ['`${record.long} ${0.0000001} ${1e21 * 1}`', '"9007199254740993 0.0000001 1000000000000000000000"'],
  ['record.gone ?? null', 'null'],
  ['record.gone?.a.b.trim() ?? 1', '1'],
  ['record.name?.trim()?.length', '4'],
  ['record.gone == null && record.none === null && record.gone === undefined', 'true'],
  ['record.none === 5', 'false'],
  ["record.blank || '0' || 'x'", '"0"'],
  ['record.none && record.none.a', 'null'],
  ["'name' in record && !('toString' in record)", 'true'],
  ["[record.constructor ?? 1, record['to' + 'String'] ?? 2, record.long.c ?? 3, record.__proto__]", '[1,2,3,"own"]'],
  ["{ __proto__: 1, ['a' + 1]: 2, ...(false && { b: 1 }) }", '{"__proto__":1,"a1":2}'],
  ['record.lines.reduce((total, line) => total + line.price, 0)', '0.3'],
  ['record.lines.map(({ qty }) => qty).sort()', '[9,10]'],
  ['record.lines.toSorted((a, b) => a.qty - b.qty)[0].qty', '9'],
  ['[record.tags.reverse(), record.tags]', '[["y","x"],["x","y"]]'],
  ['record.lines.map(record => record.qty)', '[10,9]'],
  ['Object.entries(record.amount).map(([key, value]) => `${key}=${value}`)', '["@currency=EUR","#text=1.50"]'],
  ["['1', '2', '3'].map(number)", '[1,2,3]'],
  ["[record.name, record.gone, ''].filter(Boolean).join(' ')", '"Acme"'],
  ['[9007199254740993].includes(record.long)', 'true'],
  ['1.005.toFixed(2)', '"1.01"'],
  ['(-0.001).toFixed(2)', '"0.00"'],
  ['record.long.toFixed(1)', '"9007199254740993.0"'],
  ['Math.round(1.005 * 100) / 100', '1.01'],
  [
    '[Math.floor(-record.long / 2), Math.max(record.long, 1), Math.min(...[2, 1])]',
    '[-4503599627370497,9007199254740993,1]',
  ],
  ["decimal('0.1').plus('0.2').times(record.qty).round(0)", '1'],
  ["'a-b'.replace('-', record.dollars)", '"a$& $1b"'],
  ["'a-b'.replace(/(a)-/, '$1$1')", '"aab"'],
  ["'a-b'.replace(/a/, found => found.toUpperCase())", '"A-b"'],
  ["['a', 'a'].map(item => /a/g.test(item))", '[true,true]'],
  ["'2027-01-31' < '2027-02-01'", 'true'],
  ["'2027-01-31T10:00:00+02:00' < '2027-01-31T09:00:00Z'", 'true'],
  ["'2027-01-31T10:00:00Z' < '2027-01-31T10:00:00.0001Z'", 'true'],
  ["'2027-01-01T00:30:00+01:00' >= '2027-01-01'", 'true'],
  ["['0'].map(x => [x ? number(x) + 1 : 5, !x ? 5 : x, x && x.length])", '[[1,"0",1]]'],
  ["[record.length ?? 0, record.tags[5] ?? 1, record.tags['1'], 'a1'.match(/(?<n>\\d)/).groups.n]", '[0,1,"y","1"]'],
  ['(record.qty + 1) // a comment', '4'],
])('%s gives %s', (source, expected) => {
  expect(evaluate(source, record)).toBe(expected);
});

test.each([
  ['record.a + record.b', /^record.a is the text "288".*read.columns.*number\(\)/],
  ['record.blank * 5', /^record.blank is blank, not a number.*number\(\)/],
  ['5 * record.none', /^record.none is null, not a number/],
  ['number(record.blank) * 5', /^number\(record.blank\) is null/],
  ['record.gone - 1', /^record.gone is missing/],
  ['+record.a', /^record.a is the text/],
  ['true + 1', /^true is true, not a number/],
  ['record.qty / 0', /divided by zero/],
  ['10 ** 100000', /more than 1000 digits/],
  ['2 ** 0.5', /not a whole number/],
  ['record.a > 5', /^record.a is the text "288", which cannot be compared with the number 5.*number\(\)/],
  ['288 == record.a', /^record.a is the text/],
  ['record.a > record.b', /^record.a is the text "288".*number\(\)/],
  ["'31.01.2027' < '2027-02-01'", /date\(\)/],
  ["record.blank < '2027-02-01'", /^record.blank is blank/],
  ['record.none < 1', /^record.none is null/],
  ['record.no === false', /boolean\(\)/],
  ["record.amount === '1.50'", /text\(\)/],
  ['record.tags === record.tags', /cannot be compared/],
  ["[1, 2].includes('1')", /cannot be compared/],
  ["'x' in record.tags", /includes\(\)/],
  ['record.no ? 1 : 2', /^record.no is the text "false", which would count as true/],
  ["['0'].map(flag => (flag ? 'Y' : 'N'))", /^flag is the text "0", which would count as true/],
  ['record.gone', /^record.gone is missing; add \?\? null/],
  ['record.gone.a', /^record.gone is missing, so it has no fields/],
  ['record.lines.map(line => ({ sku: line.sku }))', /^field "\[0\].sku": the value is missing/],
  ['`${record.none}`', /^record.none is null, which cannot go into text/],
  ["'x' + record.tags", /^record.tags is a list/],
  ["[record.none].join('')", /^item 1 of \[record.none\] is null/],
  ['record.qty.trim()', /^record.qty is the number 3, not text/],
  ['record.amount.map(x => x)', /list\(\)/],
  ['record.lines.qty ?? 0', /^record.lines is a list, so it has no field "qty"/],
  ['record.amount?.length ?? 0', /^record.amount is an object, not a list/],
  ['record.amount[0] ?? null', /^record.amount is an object, not a list/],
  ['record.tags[-1]', /at\(-1\)/],
  ['[record.a, record.b].sort()', /"10" comes before "9"/],
  ['[2, 1].sort((a, b) => a > b)', /not a number/],
  ['[...record.name]', /not a list/],
  ['/a/', /RegExp/],
  ["record.gone ?? fail('no id')", /^no id$/],
])('%s fails', (source, message) => {
  expect(() => evaluate(source, record)).toThrow(message);
  expect(() => evaluate(source, record)).toThrow(DataError);
});

test.each([
  ['0100', '{ $const: "0100" }'],
  ['2027-10-31', '{ $const: "2027-10-31" }'],
  ['2027-01-05', '{ $const: "2027-01-05" }'],
  ['31/10/2027', '$const'],
  ['12E3', '$const'],
  ['0x1F', '$const'],
  ['+49 30 1234', '$const'],
  ['1.2.3', '$const'],
  ['EUR', '{ $const: "EUR" }'],
  ['Acme Corp', '$const'],
  ['', 'empty'],
  ['record.day > 2027-10-31', 'in quotes'],
  ['record.zip === 0100', 'cannot start with 0'],
  ['recrod.id', 'did you mean "record"?'],
  ['nubmer(record.id)', 'did you mean "number"?'],
  ['record.id.toUppercase()', 'did you mean "toUpperCase"?'],
  ['input.nmae', 'did you mean "name"?'],
  ['secrets.KEY', 'unknown name "secrets"'],
  ['process.exit()', 'unknown'],
  ['record.a record.b', 'unexpected "record.b"'],
  ['record.@id', "record['@id']"],
  ['PO-${record.id}', 'backticks'],
  ['record.a = 1', 'compare with ==='],
  ['record.lines.reduce((a, b) => a += b)', 'cannot assign'],
  ['record.a | 0', 'no operator |'],
  ['1,5', 'with a point'],
  ['new Date()', 'now()'],
  ['round()', 'round(value, places?, mode?)'],
  ["round(1, 2, 'bankers')", 'half-even'],
  ["formatDate(record.day, 'YYYY-MM-DD')", 'YYYY is not a format token'],
  ["date(record.day, 'yyyy-mm-dd')", 'mm is the minute'],
  ["formatDate(record.day, 'hh:mm')", 'write HH'],
  ["now('Europe/Brelin')", 'not a time zone'],
  ['record.lines.map(line => { return 1 })', 'one expression'],
  [`record${'.a'.repeat(300)}`, 'nested more than'],
  [`record${'.a'.repeat(100_000)}`, 'longer than'],
  [`${'('.repeat(20_000)}1`, 'is not an expression'],
])('checkExpression rejects %#: %.40s', (source, message) => {
  expect(checkExpression(source, ['record', 'input'])).toContain(message);
});

test('a condition fails on a missing field or an empty list', () => {
  const testCondition = (source) =>
    compileExpression(source, ['record'], createLibrary()).test({ record: { list: [], name: 'x' } });
  expect([
    testCondition('record.name'),
    testCondition('record.gone ?? false'),
    testCondition('record.name && !record.gone'),
  ]).toEqual([true, false, true]);
  expect(() => testCondition('record.gone')).toThrow('record.gone is missing');
  expect(() => testCondition('record.list')).toThrow('test its length');
});

test('an expression reports its usage of each name', () => {
  const getUsages = (source) =>
    Object.fromEntries(compileExpression(source, ['records', 'input'], createLibrary()).uses);
  expect(getUsages('records.length + records[0].qty')).toEqual({
    records: { needsFullValue: false, members: new Set(['length', '0']) },
  });
  expect(getUsages('records.map(input => input.a)')).toEqual({ records: { needsFullValue: true, members: new Set() } });
});

describe('a template', () => {
  const names = ['input', 'secrets'];
  const values = { input: { name: 'a/b', headers: { 'x-id': '7' } }, secrets: { BASE: 'https://host/v1' } };
  const render = (source, escape) => compileTemplate(source, names, createLibrary(), escape).render(values);

  test('keeps all text outside ${...} as it is', () => {
    expect(render("C:\\new `$5` $${x} ${{ a: '}' }.a}${ input.headers['X-Id'] }")).toBe('C:\\new `$5` ${x} }7');
  });

  test('escapes data but not a bare secret', () => {
    const escape = (value, before) => `<${before.length}:${value}>`;
    expect(render("${secrets.BASE}/${input.name}/${secrets.BASE + ''}", escape)).toMatch(
      /^https:\/\/host\/v1\/<16:a\/b>\/<\d+:https/,
    );
  });

  test('shows no secret in an error', () => {
    expect(() => render('${number(secrets.BASE)}')).toThrow(/^number\(secrets.BASE\) failed; the cause is not shown/);
    expect(() => render('${secrets.GONE}')).toThrow(new ProfileError('there is no secret named "GONE"'));
  });

  test('is checked', () => {
    expect(checkTemplate('${input.stem}.json', names)).toBeUndefined();
    expect(checkTemplate('${input.stem', names)).toContain('no valid expression');
    expect(checkTemplate('${record.id}', names)).toContain('unknown name "record"');
  });
});
