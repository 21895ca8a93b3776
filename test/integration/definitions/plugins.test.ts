import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createDirectoryWithFiles, repository, runYardmaster } from '../../support/command.ts';
import { startCluster } from '../../support/cluster.ts';

const example = join(repository, 'docs/plugin-example');
const cards = {
  name: 'cards',
  read: { format: 'form' },
  steps: [{ set: { card: "'400000000000000' + record.n" } }, { mask: 'card' }],
};

test('a plugin that is installed as a package serves run and check, and is named when it is missing', async () => {
  const directory = await createDirectoryWithFiles({ 'cards.yaml': JSON.stringify(cards) });
  await cp(example, join(directory, 'node_modules/yardmaster-plugin-example'), { recursive: true });
  const env = { YARDMASTER_PLUGINS: 'yardmaster-plugin-example' };
  const [ran, bad, checked, missing, twice] = await Promise.all([
    runYardmaster(directory, 'run cards.yaml', { input: 'n=7\n', env }),
    runYardmaster(directory, 'run cards.yaml', { input: 'n=7\n\nseven\n', env }),
    runYardmaster(directory, 'check cards.yaml', { env }),
    runYardmaster(directory, 'run cards.yaml', { env: { YARDMASTER_PLUGINS: 'absent' } }),
    runYardmaster(directory, 'check cards.yaml', {
      env: { YARDMASTER_PLUGINS: `${example}/index.js,yardmaster-plugin-example` },
    }),
  ]);
  expect(ran).toMatchObject({ code: 0, stdout: 'n=7&card=************0007\n' });
  expect(bad.stderr).toContain('line 3: there is no "=" in it');
  expect(checked.code).toBe(0);
  expect(missing.stderr).toContain('cannot load the plugin absent');
  expect(twice.stderr).toContain('there already is the agent "sequence"');
});

test('a check fails if a plugin never finishes loading', async () => {
  const directory = await createDirectoryWithFiles({
    'a.yaml': 'name: a',
    'stuck.mjs': 'export default () => new Promise(() => {});',
  });
  const checked = await runYardmaster(directory, 'check a.yaml', { env: { YARDMASTER_PLUGINS: './stuck.mjs' } });
  expect(checked).toMatchObject({ code: 1, stderr: expect.stringContaining('will never come') });
});

test("a plugin's agent, format, step and response work in a cluster, and its options are validated", async () => {
  const cluster = await startCluster({ workers: 1, settings: { plugins: join(example, 'index.js') } });
  onTestFinished(() => cluster.destroy());
  await expect(cluster.save({ ...cards, agent: { type: 'sequence', upto: 3 } })).rejects.toThrow(
    /did you mean .{1,2}upTo/,
  );
  await cluster.save({
    ...cards,
    agent: { type: 'sequence', upTo: 3, every: '10ms' },
    responses: [{ type: 'journal', file: 'cards.log', label: '${records[0].card}' }],
  });
  await expect.poll(() => cluster.getStats()).toMatchObject({ succeeded: 3 });
  const labels = (await cluster.readDirectory(''))['cards.log'].match(/\*+\d+$/gm);
  expect(labels.sort()).toEqual(['************0001', '************0002', '************0003']);
});
