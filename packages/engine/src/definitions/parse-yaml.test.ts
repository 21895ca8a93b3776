import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { parseYaml } from './parse-yaml.ts';

const settings = z.strictObject({
  port: z.int().optional(),
  password: z.string().optional(),
  level: z.enum(['info', 'debug']).optional(),
  sheet: z.union([z.string(), z.strictObject({ name: z.string() })]).optional(),
  database: z.strictObject({ host: z.string() }).optional(),
  extra: z.unknown().optional(),
});

const listProblems = (source) => parseYaml(source, settings).problems?.map((p) => `${p.line}:${p.column} ${p.message}`);

describe('values', () => {
  test.each(['0100', '100', '1.50', '12E3', '0x1F', '+49', 'true', '9007199254740993', '2027-10-31', '.inf'])(
    'where a string is expected, %s keeps its source text',
    (typed) => {
      expect(parseYaml(`password: ${typed}\nsheet: ${typed}`, settings).value).toEqual({
        password: typed,
        sheet: typed,
      });
    },
  );

  test('a numeral is a number only if the conversion is lossless', () => {
    expect(parseYaml('extra: [1, -2.50, 100.00, 0.0, 0100, 1e3, 9007199254740993, no]', settings).value.extra).toEqual([
      1,
      -2.5,
      100,
      0,
      '0100',
      '1e3',
      '9007199254740993',
      'no',
    ]);
  });

  test('keys keep their source text', () => {
    expect(parseYaml('extra: { 010: a, 1.0: b }', settings).value.extra).toEqual({ '010': 'a', '1.0': 'b' });
  });

  test('JSON, a byte order mark, CRLF and an empty file are read', () => {
    expect(parseYaml('{\n\t"port": 80\n}', settings).value).toEqual({ port: 80 });
    expect(parseYaml('\uFEFFport: 80\r\nlevel: info\r\n', settings).value).toEqual({ port: 80, level: 'info' });
    expect(parseYaml('# nothing yet\n', settings).value).toEqual({});
  });

  test('aliases and merges are expanded', () => {
    const { value } = parseYaml('extra: [&a { x: 1, y: 2 }, *a, { y: 3, <<: *a }]', settings);
    expect(value.extra).toEqual([
      { x: 1, y: 2 },
      { x: 1, y: 2 },
      { x: 1, y: 3 },
    ]);
  });
});

describe('problems', () => {
  test.each([
    ['port: 80\npasword: x', '2:1 unknown key "pasword"; did you mean "password"?'],
    ['level: debg', '1:8 level: cannot be "debg"; did you mean "debug"?'],
    ['level: everything', '1:8 level: cannot be "everything"; use one of: info, debug'],
    ['port: eighty', '1:7 port: expected a number, found "eighty"'],
    ['port: 0100', '1:7 port: expected a number, found "0100"'],
    ['port: 1\ndatabase: {}', '2:1 database.host: is required'],
    ['database:\n  hots: a', '2:3 database: unknown key "hots"; did you mean "host"?'],
    ['sheet:\n  nam: a', '2:3 sheet: unknown key "nam"; did you mean "name"?'],
    ['port: 1\nport: 2', '2:1 the key "port" appears twice'],
    ['password: !secret', '1:11 YAML reads a leading "!" as a tag; put the value in quotes'],
    ['password: *.csv', '1:11 YAML reads *.csv as an alias; put the value in quotes'],
    ['extra: { __proto__: 1 }', '1:10 "__proto__" cannot be a key here'],
    ['- 1', '1:1 expected keys with values, found a list'],
  ])('%j', (source, problem) => expect(listProblems(source)).toEqual([problem]));

  test('all are reported, in the order of the file', () => {
    expect(listProblems('level: x\nport: y').map((problem) => problem.slice(0, 3))).toEqual(['1:8', '2:7']);
  });

  test('a syntax error includes a hint', () => {
    expect(listProblems('password: a ? b : c')[0]).toMatch(/^1:\d+ .*in quotes/);
  });
});

describe('limits', () => {
  test('aliases cannot multiply a file', () => {
    const levels = Array.from(
      { length: 9 },
      (_, index) => `  - &a${index + 1} [${Array(9).fill(`*a${index}`).join(', ')}]`,
    );
    expect(listProblems(['extra:', '  - &a0 x', ...levels].join('\n'))[0]).toContain('more than 200000 values');
  });

  test('an alias cannot contain itself', () => {
    expect(listProblems('extra: &a [*a]')[0]).toContain('nested more than 64');
  });

  test.each([100, 20_000])('nesting %i deep is rejected', (depth) => {
    expect(listProblems(`extra: ${'['.repeat(depth)}${']'.repeat(depth)}`)[0]).toContain('nested');
  });

  test('a source over 256 KB is rejected without parsing', () => {
    expect(listProblems(`# ${'x'.repeat(256 * 1024)}`)).toEqual(['1:1 larger than 256 KB']);
  });
});
