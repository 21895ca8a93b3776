// Installs and builds whatever is missing or out of date, so that a fresh clone needs only `npm start` or `npm test`.
// As npm's `prepare`, it also builds what `npm pack` and an install from a git URL take.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { getModifiedTime, isBundleCurrent } from '../packages/cli/bin/bundle-state.js';

process.chdir(join(import.meta.dirname, '..'));

/** Standard output is left to npm, which prints the tarball's name there. */
function runCommand(command, message) {
  if (message) console.error(message);
  // The options of a `pack` are not meant for the npm that is called here.
  const env = { ...process.env, npm_config_dry_run: 'false', npm_config_json: 'false' };
  const { status } = spawnSync(command, { shell: true, env, stdio: ['inherit', process.stderr, 'inherit'] });
  if (status !== 0) process.exit(status ?? 1);
}

const { npm_lifecycle_event: event, npm_command: command } = process.env;
if (event === 'prepare' && command !== 'pack' && command !== 'publish') {
  // npm also calls this after `npm ci`, after an install without the build tools, and for every `npx yardmaster`.
  if (command === 'ci' || command === 'exec' || !existsSync('node_modules/typescript')) process.exit();
} else if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json')) {
  runCommand(
    existsSync('node_modules') ? 'npm install --include=dev' : 'npm ci --include=dev',
    'Installing the dependencies...',
  );
}

if (getModifiedTime('packages/gui/dist/index.html') < getModifiedTime('packages/gui/src'))
  runCommand('npm run --silent bundle -w @yardmaster/gui', 'Building...');
if (!isBundleCurrent() || getModifiedTime('packages/cli/bundle/index.cjs') < getModifiedTime('package-lock.json'))
  runCommand('npm run --silent bundle -w @yardmaster/cli');
