import { expect, test } from 'vitest';
import { createDirectoryWithFiles, runYardmaster } from '../../../support/command.ts';
import { shareCluster } from '../../../support/shared-cluster.ts';

let cluster;
shareCluster({ workers: 1 }, (started) => (cluster = started));
const run = (cwd, command) =>
  runYardmaster(cwd, command, { env: { YARDMASTER_URL: cluster.url, YARDMASTER_TOKEN: cluster.token } });
const saved = async () =>
  (await cluster.api('GET', '/profiles')).items.map(({ name, version }) => `${name} ${version}`);

const CONF = {
  'conf/environments/default.yaml': 'attempts: 2\nplant: "0100"\nleast: 1\n',
  'conf/environments/production.yaml': 'attempts: 9\nplant: "Köln: #1"\n',
  'conf/profiles/sales/orders.yaml': `# Kept as it is: \${env.unknown}
retry: { attempts: '\${env.attempts}' }
read: { format: json }
steps:
  - filter: record.qty >= \${env.least}
responses:
  - type: file
    directory: out/\${env.plant}
    name: order.json
`,
  'conf/profiles/plain.yaml': 'timeout: 5s\n',
};

test('a directory is applied with the variables of one environment, after a diff of what that changes', async () => {
  const cwd = await createDirectoryWithFiles(CONF);
  expect((await run(cwd, 'apply conf')).stderr).toMatch(/which environment.*\(default, production\)/);
  expect((await run(cwd, 'apply conf --env prod')).stderr).toMatch(
    /no environments\/prod\.yaml.*only default, production/,
  );
  expect(await saved()).toEqual([]);
  expect((await run(cwd, 'apply conf --env default')).code).toBe(0);

  const dry = await run(cwd, 'apply conf --env production --dry-run');
  expect(dry.stdout).toContain('-retry: { attempts: 2 }\n+retry: { attempts: 9 }\n');
  expect(dry.stderr).toBe('1 of 2 would change. Nothing was saved.\n');
  expect(await saved()).toEqual(['orders 1', 'plain 1']);

  await run(cwd, 'apply conf --env production --var least=5');
  expect((await cluster.run('orders', { qty: 7 })).status).toBe('succeeded');
  expect(Object.keys(await cluster.readDirectory('out/Köln: #1'))).toEqual(['order.json']);
  expect((await cluster.api('GET', '/profiles/orders')).source).toMatch(
    /^# Kept as it is: \$\{env.unknown\}\n[^]*>= 5/,
  );
  const runLocally = (flags) =>
    runYardmaster(cwd, `run conf/profiles/sales/orders.yaml${flags}`, { input: '[{"qty":3}]' });
  expect((await runLocally('')).stdout).toContain('"qty"');
  expect(await runLocally(' --var least=5')).toMatchObject({ code: 0, stdout: expect.not.stringContaining('"qty"') });
});

test('one invalid file prevents all saves, and a dry run finds the same errors', async () => {
  const before = await saved();
  const served = 'agent: { type: http, path: /same }\n';
  const faults = [
    [{ 'b.yaml': 'timeout: ${env.patience}\n' }, /b\.yaml:1:10: the variable "patience" has no value/],
    [{ 'b.yaml': 'timeout: soon\n' }, /b\.yaml:1:10: /],
    [{ 'b.yaml': served, 'c.yaml': served }, /same method and path/],
  ] as const;
  for (const [files, message] of faults) {
    const cwd = await createDirectoryWithFiles({ 'a.yaml': 'timeout: 1s\n', ...files });
    for (const flags of ['', ' --dry-run'])
      expect(await run(cwd, `apply .${flags}`)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  }
  expect(await saved()).toEqual(before);
});
