import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createDirectoryWithFiles, repository } from '../../support/command.ts';
import { TOKEN } from '../../support/cluster.ts';
import { createEnvironment, PROGRAM } from '../../support/node-process.ts';
import { createTempDirectory } from '../../support/servers.ts';

const readManifest = (directory) => JSON.parse(readFileSync(join(repository, directory, 'package.json'), 'utf8'));
const { version, dependencies, devDependencies } = readManifest('.');
const PROJECT = { 'package.json': '{ "type": "module" }' };

const downloads = createTempDirectory();
afterAll(downloads.remove);

// A user's shell has no variables of the `npm run` that started this suite.
const env = Object.fromEntries(
  Object.entries(createEnvironment({})).filter(
    ([name]) => !/^(npm_(?!config_)|npm_config_local_prefix|NODE_)/.test(name),
  ),
);

const run = (cwd, program, ...args) =>
  promisify(execFile)(program, args, { cwd, env }).then(
    ({ stdout }) => stdout.trim(),
    (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)),
  );
const install = (cwd, ...args) => run(cwd, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...args);
const pack = async (...args) =>
  join(downloads.path, await run(repository, 'npm', 'pack', '--silent', '--pack-destination', downloads.path, ...args));

/** Runs `start` until the test ends. */
async function start(cwd, program, args, settings = {}) {
  const environment = createEnvironment({ httpPort: 0, messagePort: 0, adminToken: TOKEN, ...settings });
  const command = spawn(program, ['start', '--workers', '1', ...args], { cwd, env: environment, detached: true });
  const closed = once(command, 'close');
  onTestFinished(async () => {
    if (command.exitCode === null) process.kill(-command.pid!, 'SIGKILL');
    await closed;
  });
  let output = '';
  await new Promise<void>((resolve, reject) => {
    for (const stream of [command.stdout, command.stderr])
      stream.on('data', (text) => (output += text).includes('Ctrl-C stops it') && resolve());
    closed.then(() => reject(new Error(output)), reject);
  });
  return { output, url: /Control Center +(\S+)/.exec(output)![1] };
}

async function expectToWork(directory, program, installed) {
  const conf = join(installed, 'conf');
  expect(await run(directory, program, '--version')).toBe(version);
  expect(await run(directory, program, 'test', join(conf, 'profiles'))).toContain(' passed, 0 failed');

  await install(directory, await pack('./docs/plugin-example'));
  const { url, output } = await start(directory, program, ['--examples', conf], {
    plugins: 'yardmaster-plugin-example',
  });
  expect(output).toContain('orders.csv went through them');
  expect(readdirSync(join(directory, 'data/files/out/invoices'))).not.toEqual([]);

  const page = await (await fetch(`${url}/jobs`)).text();
  const script = await fetch(url + /src="(\/assets\/[^"]+\.js)"/.exec(page)![1]);
  expect([script.status, script.headers.get('content-type')]).toEqual([200, 'text/javascript; charset=utf-8']);

  // Ordering runs on a separate thread, which loads the plugin too.
  const call = (method, path, body) =>
    fetch(`${url}/api${path}`, { method, body, headers: { authorization: `Bearer ${TOKEN}` } });
  const cards = { name: 'cards', orderBy: 'input.name', read: { format: 'form' }, steps: [{ mask: 'card' }] };
  expect((await call('PUT', '/profiles/cards', JSON.stringify(cards))).status).toBe(201);
  const job = await (await call('POST', '/profiles/cards/jobs?wait=60s&name=a', 'card=12345678\n')).json();
  expect(await (await call('GET', `/jobs/${job.id}/output`, undefined)).text()).toBe('card=****5678\n');
  expect(await run(directory, program, 'jobs', '--profile', 'cards')).toContain('succeeded');
}

test('the tarball installs globally, runs jobs and plugins, and serves the Control Center', async () => {
  const [prefix, directory] = [await createDirectoryWithFiles({}), await createDirectoryWithFiles(PROJECT)];
  await install(directory, '--global', '--prefix', prefix, await pack());
  await expectToWork(directory, join(prefix, 'bin/yardmaster'), join(prefix, 'lib/node_modules/yardmaster'));
});

test('so does the last commit, installed into a project from a git URL', async () => {
  const directory = await createDirectoryWithFiles(PROJECT);
  await install(
    directory,
    `git+${pathToFileURL(repository).href}#${await run(repository, 'git', 'rev-parse', 'HEAD')}`,
  );
  await expectToWork(
    directory,
    join(directory, 'node_modules/.bin/yardmaster'),
    join(directory, 'node_modules/yardmaster'),
  );
});

test('the client installs standalone, with types, and runs a job', async () => {
  const directory = await createDirectoryWithFiles({
    ...PROJECT,
    'main.ts': `
      import { connect, type Job } from '@yardmaster/client';
      const yard = await connect({ url: process.argv[2], token: '${TOKEN}' });
      const job: Job = await yard.run('echo', 'there and back');
      process.stdout.write(job.output ?? job.status);
      await yard.close();
      // @ts-expect-error A number is not a valid body.
      export const misuse = () => yard.submit('echo', 7);`,
    'echo.yaml': 'name: echo',
  });
  await install(
    directory,
    await pack('--workspace', '@yardmaster/client'),
    `@types/node@${devDependencies['@types/node']}`,
  );
  expect(existsSync(join(directory, 'node_modules/better-sqlite3'))).toBe(false);
  const options = '--strict --module nodenext --target es2023 --types node main.ts';
  await run(directory, join(repository, 'node_modules/.bin/tsc'), ...options.split(' '));

  const { url } = await start(directory, PROGRAM, []);
  await run(directory, PROGRAM, 'apply', 'echo.yaml');
  expect(await run(directory, process.execPath, 'main.js', url)).toBe('there and back');
});

test('the client pins the versions that it is tested with', () => {
  const { '@yardmaster/protocol': _, ...libraries } = readManifest('packages/client').dependencies;
  expect(dependencies).toMatchObject(libraries);
});
