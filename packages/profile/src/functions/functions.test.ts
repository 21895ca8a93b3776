import { describe, expect, test } from 'vitest';
import { checkModule, checkTable, describeFunctions, ProfileError } from '../index.ts';
import { evaluate, createLibrary } from '../steps.test-support.ts';

test.each([
  ["[number('1,234.50'), number('1.234,5', ','), number(' '), number(record.gone) ?? 0]", '[1234.5,1234.5,null,0]'],
  ["number({ '@unit': 'kg', '#text': '12345678901234567.89' })", '12345678901234567.89'],
  [
    "[round(2.5), round(-2.5), round(2.5, 0, 'half-even'), round(-1.21, 1, 'floor'), round(1250, -2)]",
    '[3,-3,2,-1.3,1300]',
  ],
  [
    "[formatNumber(-1234567.895, 2, ',', '.'), formatNumber(12.5, 2, ''), formatNumber(5, 0)]",
    '["-1.234.567,90","1250","5"]',
  ],
  ["[parseInt('12.9', 10), Math.sqrt(2.25), Math.sign(-3), Math.trunc(-1.9), Math.round(-2.5)]", '[12,1.5,-1,-1,-2]'],
  ["[pad(42, 5), pad(-5, 4), pad('x', 3, ' ')]", '["00042","-005","  x"]'],
  ["[text('a'), text({ '@id': '1', '#text': 'a' }), text({ '@id': '1' }), text(null)]", '["a","a","",null]'],
  ["[list(record.gone), list('a'), list(['a', 'b'])]", '[[],["a"],["a","b"]]'],
  ["[boolean('Yes'), boolean(0), boolean(''), isBlank(' ')]", '[true,false,null,true]'],
  ['[sum([0.1, 0.2]), sum([]), average([1, 2]), max([9, 10]), min([]) ?? null]', '[0.3,0,1.5,10,null]'],
  ["unique([1, '1', 1, { a: 1, b: 2 }, { b: 2, a: 1 }])", '[1,"1",{"a":1,"b":2}]'],
  ['groupBy([1, 2, 3], n => n % 2)', '[{"key":1,"records":[1,3]},{"key":0,"records":[2]}]'],
  ["[sortBy(['10', '9'], number), omit({ a: 1, b: 2 }, 'a')]", '[["9","10"],{"b":2}]'],
  ["[base64('é'), sha256('abc').slice(0, 8), uuid().length]", '["w6k=","ba7816bf",36]'],
  ["JSON.stringify(JSON.parse('[9007199254740993]'))", '"[9007199254740993]"'],
  [
    "[date('31.01.2027'), date(20270131), date('03/04/27', 'dd/MM/yy'), date('')]",
    '["2027-01-31","2027-01-31","2027-04-03",null]',
  ],
  ["date('3. März 2027', 'd. MMMM yyyy', null, 'de')", '"2027-03-03"'],
  ["date('2027-01-31T23:30:00Z', null, 'Europe/Berlin')", '"2027-02-01"'],
  ["dateTime('202707011200', 'yyyyMMddHHmm', 'Europe/Berlin')", '"2027-07-01T12:00:00+02:00"'],
  ["dateTime('2027-07-01T12:00:00.123456+02:00', null, 'UTC')", '"2027-07-01T10:00:00.123456Z"'],
  ["formatDate('2027-01-31', 'dd.MM.yyyy', 'America/New_York')", '"31.01.2027"'],
  ["formatDate('2027-01-31T23:30:00Z', 'yyyyMMdd HH:mm', 'Asia/Tokyo')", '"20270201 08:30"'],
  ["formatDate('2027-01-31T23:30:00-05:00', 'EEE d MMM h:mm a ZZ')", '"Sun 31 Jan 11:30 PM -05:00"'],
  [
    "[addDays('2028-02-28', 2), addMonths('2027-01-31T08:00:00Z', 1), addMonths('2027-03-31', -13)]",
    '["2028-03-01","2027-02-28T08:00:00Z","2026-02-28"]',
  ],
  [
    "[daysBetween('2027-03-01', '2027-04-01'), fromUnixTime(86400.5), unixTime('1970-01-01T01:01:00+01:00')]",
    '[31,"1970-01-02T00:00:00.500Z",60]',
  ],
  ["[date({ '@format': '102', '#text': '20270131' }), number({ '@unit': 'kg' })]", '["2027-01-31",null]'],
  ["now('Asia/Kolkata').slice(-6)", '"+05:30"'],
])('%s gives %s', (source, expected) => {
  expect(evaluate(source)).toBe(expected);
});

test.each([
  ["number('12 kg')", '"12 kg" is not a number'],
  ["number(text('1,234'))", 'could be 1234 or 1.234'],
  ['pad(123456, 5)', 'longer than 5'],
  ["sum([1, '2'])", `item 2 of [1, '2'] is the text "2"`],
  ["max(['9'])", 'number()'],
  ["date('03/04/2027')", 'day or the month first'],
  ["date('2027-02-30')", 'is not a date'],
  ["dateTime('2027-03-28 02:30', null, 'Europe/Berlin')", 'does not exist'],
  ["dateTime('2027-10-31 02:30', null, 'Europe/Berlin')", 'comes twice'],
  ["unixTime('2027-01-31 10:00')", 'no offset'],
  ["addDays('2027-01-31', 1e9)", 'outside the years'],
])('%s fails', (source, message) => {
  expect(() => evaluate(source)).toThrow(message);
});

describe('code tables', () => {
  const tables = { units: '\uFEFFcode;unit\r\n007;piece\r\n7; box\r\n', lands: 'code,name,zone\nDE,Germany,EU\n' };
  const evaluateWithTables = (source) => evaluate(source, '{}', createLibrary({ tables }));

  test('return a column or a row for the exact key', () => {
    expect(
      evaluateWithTables(
        "[lookup('units', '007'), lookup('units', 7), lookup('lands', 'DE', 'zone'), lookup('lands', 'DE').name]",
      ),
    ).toBe('["piece","box","EU","Germany"]');
  });

  test('fail on an unknown key unless the expression accepts undefined', () => {
    expect(
      evaluateWithTables(
        "[lookup('units', 'constructor') ?? 1, lookup('lands', null)?.name ?? 2, lookup('units', 1) == null]",
      ),
    ).toBe('[1,2,true]');
    expect(() => evaluateWithTables("lookup('units', 'x')")).toThrow(
      'is the text "x", which is not in the code table "units"',
    );
    expect(() => evaluateWithTables("lookup('units', 'x') !== null")).toThrow('not in the code table');
  });

  test('throw a ProfileError for an unknown table or column', () => {
    expect(() => evaluateWithTables("lookup('unit', 1) ?? 1")).toThrow(
      new ProfileError('there is no code table named "unit"; did you mean "units"?'),
    );
    expect(() => evaluateWithTables("lookup('lands', 'DE', 'nmae')")).toThrow('did you mean "name"?');
  });

  test('are checked', () => {
    expect(checkTable(tables.units)).toBeUndefined();
    expect(checkTable('code,name\na,1\na,2\n')).toBe('line 3: the key "a" appears twice, with different values');
  });
});

describe('modules', () => {
  const modules = {
    tax: [
      "import { createHash } from 'node:crypto';",
      'export const RATES = { DE: 0.19 };',
      'export function gross(net, land) { return decimal(net).times(RATES[land] + 1).round(2); }',
      'function broken() { throw new Error("no rate"); }',
      'const spoil = (list) => list.push(1);',
      'export { broken as rate, spoil };',
      'export const later = async () => 1, nan = () => ({ a: NaN }), hash = () => createHash("md5").digest("hex")[0];',
    ].join('\n'),
    twice: 'export const of = (net) => modules.tax.gross(net, "DE").times(2);',
  };
  const evaluateWithModules = (source) => evaluate(source, '{"list":[]}', createLibrary({ modules }));

  test('export functions and constants, and see the helpers and each other', () => {
    expect(
      evaluateWithModules(
        "[modules.tax.gross(10, 'DE'), modules.tax.RATES.DE, [10].map(modules.twice.of), modules.tax.hash()]",
      ),
    ).toBe('[11.9,0.19,[23.8],"d"]');
  });

  test('cannot change the record', () => {
    expect(evaluateWithModules('[modules.tax.spoil(record.list), record.list]')).toBe('[1,[]]');
  });

  test.each([
    ['modules.tax.rate()', 'no rate (module tax, line 4)'],
    ['modules.tax.nan()', 'NaN'],
    ['modules.tax.later()', 'only a script step'],
    ['modules.tax.gros(1)', 'did you mean "gross"?'],
    ['modules.tx.gross(1)', 'did you mean "tax"?'],
  ])('%s fails', (source, message) => {
    expect(() => evaluateWithModules(source)).toThrow(message);
  });

  test('are checked without being run', () => {
    expect(checkModule('export const a = process.exit(1);')).toBeUndefined();
    expect(checkModule('export const a = 1;\nlet = ;')).toContain('line 2');
    expect(checkModule('module.exports = {};')).toContain('exports nothing');
    expect(checkModule("import x from 'lodash'; export { x };")).toContain('cannot be imported');
  });
});

test('the list of functions describes helpers and methods', () => {
  expect(describeFunctions()).toContainEqual(expect.objectContaining({ kind: 'helper', signature: 'text(value)' }));
  expect(describeFunctions()).toContainEqual(expect.objectContaining({ kind: 'method', name: 'toFixed' }));
});
