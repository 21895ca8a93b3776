import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ZipFile } from 'yazl';
import { createDirectoryWithFiles, runYardmaster } from '../../support/command.ts';

const orders = `
name: orders
read: { format: csv, columns: { qty: integer } }
steps:
  - map: { id: record.id, total: record.qty * 1.1 }
write: { format: jsonl }
responses:
  - { type: file, directory: out }
  - { type: http, connection: only-in-the-cluster }
`;
const manyRows = `id,qty\n${'007,3\n'.repeat(100_000)}`;

test('converts a file to standard output, and delivers nothing', async () => {
  const directory = await createDirectoryWithFiles({ 'orders.yaml': orders, 'a.csv': 'id,qty\n007,3\n' });
  const result = await runYardmaster(directory, 'run orders.yaml a.csv');
  expect(result).toEqual({ code: 0, stdout: '{"id":"007","total":3.3}\n', stderr: '' });
  expect(await readdir(directory)).toEqual(['a.csv', 'orders.yaml']);
});

test('converts a large standard input, and leaves no temporary file', async () => {
  const directory = await createDirectoryWithFiles({ 'orders.yaml': orders });
  const { code, stdout } = await runYardmaster(directory, 'run orders.yaml', {
    input: manyRows,
    env: { TMPDIR: directory },
  });
  expect([code, stdout === '{"id":"007","total":3.3}\n'.repeat(100_000)]).toEqual([0, true]);
  expect(await readdir(directory)).toEqual(['orders.yaml']);
});

test('an error in the last line leaves standard output empty', async () => {
  const directory = await createDirectoryWithFiles({ 'orders.yaml': orders, 'a.csv': `${manyRows}008,many\n` });
  expect(await runYardmaster(directory, 'run orders.yaml a.csv')).toEqual({
    code: 1,
    stdout: '',
    stderr: 'yardmaster: a.csv line 100002, column "qty": "many" is not an integer\n',
  });
});

test('the entries of a zip are converted sequentially, and rejects and logs go to standard error', async () => {
  const zip = new ZipFile();
  zip.addBuffer(Buffer.from('id,qty\nA,1\nB,x\n'), 'a.csv');
  zip.addBuffer(Buffer.from('id,qty\nC,3\n'), 'b.csv');
  zip.end();
  const profile = `
read: { format: csv, columns: { qty: integer } }
steps: [{ script: console.log(input.name); return record.id }]
write: { format: text }
rejects: { profile: bad }`;
  const directory = await createDirectoryWithFiles({ 'p.yaml': profile, 'day.zip': await buffer(zip.outputStream) });
  expect(await runYardmaster(directory, 'run p.yaml day.zip')).toEqual({
    code: 0,
    stdout: 'A\nC\n',
    stderr: 'a.csv\nb.csv\nrejected: a.csv line 3, column "qty": "x" is not an integer\n1 record was rejected.\n',
  });
});

test('code tables are found one level above the profile', async () => {
  const directory = await createDirectoryWithFiles({
    'profiles/p.yaml': `steps: [{ map: "lookup('units', record.unit)" }]`,
    'tables/units.csv': 'code,name\nKGM,kilogram\n',
  });
  const { stdout } = await runYardmaster(join(directory, 'profiles'), 'run p.yaml', { input: '{"unit":"KGM"}' });
  expect(stdout).toBe('"kilogram"\n');
});

test.each(['for (;;);', 'await new Promise(() => {})'])('the script %s is stopped at the timeout', async (script) => {
  const directory = await createDirectoryWithFiles({ 'p.yaml': `timeout: 200ms\nsteps:\n  - script: ${script}` });
  expect(await runYardmaster(directory, 'run p.yaml', { input: '{}' })).toEqual({
    code: 1,
    stdout: '',
    stderr: 'yardmaster: p.yaml: stopped at its timeout of 200ms\n',
  });
});

test.each([
  ['run orders.yaml none.csv', 1, 'none.csv: no such file or directory'],
  ['run wrong.yaml', 1, 'wrong.yaml:1:1: unknown key "raed"; did you mean "read"?'],
  ['rnu', 2, 'Did you mean run?'],
])('%s exits with %i', async (command, code, message) => {
  const directory = await createDirectoryWithFiles({ 'orders.yaml': orders, 'wrong.yaml': 'raed: {}' });
  expect(await runYardmaster(directory, command)).toEqual({
    code,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('a lookup step takes its secret from the environment', async () => {
  const profile = 'steps:\n  - lookup:\n      url: sqlite:${secrets.FILE}\n      query: select 5 as n';
  const directory = await createDirectoryWithFiles({ 'p.yaml': profile, 'shop.db': '' });
  const result = await runYardmaster(directory, 'run p.yaml', { input: '{}', env: { SECRET_FILE: 'shop.db' } });
  expect(result).toEqual({ code: 0, stdout: '{"n":5}\n', stderr: '' });
});

test('a test interchange can be inspected, but a profile that would deliver it refuses it as the cluster does', async () => {
  const input = "UNB+UNOC:3+A+B+270102:1200+1++++++1'UNH+1+ORDERS:D:96A:UN'UNT+2+1'UNZ+1+1'";
  const profile = 'read: { format: edifact }\nsteps: [map: record.interchange.test]\nwrite: { format: jsonl }\n';
  const directory = await createDirectoryWithFiles({
    'look.yaml': profile,
    'send.yaml': `${profile}responses: [{ type: file, directory: out }]`,
  });
  const [look, send] = await Promise.all(
    ['look', 'send'].map((name) => runYardmaster(directory, `run ${name}.yaml`, { input })),
  );
  expect(look).toMatchObject({ code: 0, stdout: 'true\n' });
  expect(send).toMatchObject({ code: 1, stderr: expect.stringContaining('test') });
});
