import { Ajv } from 'ajv';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { findDefinitions } from '../../../packages/cli/src/definitions.ts';
import { createDirectoryWithFiles, repository, runYardmaster } from '../../support/command.ts';

test('the examples are valid and pass their tests', async () => {
  expect(await runYardmaster(repository, 'check conf')).toMatchObject({ code: 0, stderr: '' });
  const { code, stdout } = await runYardmaster(repository, 'test conf');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/\n[1-9]\d* passed, 0 failed\n$/)]);
});

test("the editor's schema accepts the examples, and refuses an unknown key", async () => {
  const fits = new Ajv({ strict: false, validateFormats: false }).compile(
    JSON.parse((await runYardmaster(repository, 'schema')).stdout),
  );
  for (const { kind, file, source } of await findDefinitions([join(repository, 'conf')])) {
    if (kind === 'profile') expect(fits(parse(source)), file).toBe(true);
  }
  expect(fits({ name: 'a', read: { format: 'csv', colums: {} } })).toBe(false);
});

test('check names file, line and column, also of what the library lacks', async () => {
  const directory = await createDirectoryWithFiles({
    'a.yaml': 'name: a\nread:\n  format: cvs\n',
    'b.yaml': "name: b\nsteps:\n  - map: record\n  - map: lookup('unit', record.u)\n",
    'c.yaml': 'name: c\nresponses:\n  - type: http\n    connection: erp\n',
    'orders.yaml': 'name: orders\n',
    'shop.yaml': 'name: shop\nresponses: [{ type: profile, profile: odrers }]\n',
    'tables/units.csv': 'code,name\n',
    'modules/tax.js': 'export const rate = 19;\nexport function (',
  });
  const { code, stdout, stderr } = await runYardmaster(directory, 'check .');
  expect([code, stdout]).toEqual([1, 'Checked 7 files: 4 with problems.\n']);
  expect(stderr.trimEnd().split('\n')).toEqual([
    expect.stringMatching(/^modules.tax.js:2:1: /),
    'a.yaml:3:11: read.format: cannot be "cvs"; did you mean "csv"?',
    expect.stringMatching(/^b.yaml:4:10: .*"unit".*"units"/),
    'c.yaml:4:17: responses[0].connection: there is no connection "erp"',
    'shop.yaml: warning: no profile here is named "odrers"; did you mean "orders"?',
  ]);
});

test('test shows a diff, and continues after a script with an infinite loop', async () => {
  const directory = await createDirectoryWithFiles({
    'a.yaml': 'timeout: 200ms\nsteps:\n  - script: for (;;);\ntests: [{ input: {}, output: {} }]',
    'b.yaml':
      'read: { format: text }\ntests:\n  - { name: lines, inputFile: in.txt, output: "a\\nb" }\n  - { input: a, output: a }',
    'in.txt': 'a\nc\n',
  });
  const { code, stdout } = await runYardmaster(directory, 'test .');
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /FAIL {2}a.yaml\n.*timeout.*\nFAIL {2}b.yaml: lines\n[^]*-b\n +\+c\nok {4}b.yaml: test 2\n\n1 passed, 2 failed/,
  );
});

test('init proposes a profile that runs, and overwrites nothing', async () => {
  const directory = await createDirectoryWithFiles({ 'stock.csv': 'Item no;Count\n007;12\n' });
  await writeFile(join(directory, 'p.yaml'), (await runYardmaster(directory, 'init stock.csv')).stdout);
  expect(JSON.parse((await runYardmaster(directory, 'run p.yaml stock.csv')).stdout)).toEqual([
    { itemNo: '007', count: 12 },
  ]);
  const before = await readFile(join(directory, 'p.yaml'), 'utf8');
  expect((await runYardmaster(directory, 'init stock.csv --name other --output p.yaml')).stderr).toContain(
    'already exists',
  );
  expect(await readFile(join(directory, 'p.yaml'), 'utf8')).toBe(before);
});

test('definitions are found with their library first, and without settings and samples', async () => {
  const directory = await createDirectoryWithFiles({
    'yardmaster.yaml': 'port: 1',
    'samples/x.yaml': 'a: 1',
    'profiles/edi/in.yml': '\uFEFFname: edi-in',
    'profiles/a.yaml': 'name: orders',
    'profiles/modules/tax.js': '',
    'connections/erp.yaml': 'name: erp',
    'tables/units.csv': '',
    'tables/notes.txt': '',
  });
  const findDefinitionNames = async (path) =>
    (await findDefinitions([join(directory, path)])).map(({ kind, name }) => `${kind} ${name}`);
  expect(await findDefinitionNames('.')).toEqual([
    'connection erp',
    'module tax',
    'table units',
    'profile orders',
    'profile edi-in',
  ]);
  expect(await findDefinitionNames('profiles/a.yaml')).toEqual([
    'table units',
    'module tax',
    'connection erp',
    'profile orders',
  ]);
  await writeFile(join(directory, 'profiles/copy.yaml'), 'name: orders');
  await expect(findDefinitionNames('.')).rejects.toThrow('the profile "orders" is defined twice');
});
