// Executes the Dockerfile without Docker. Each stage's file system is a directory, and this machine is the base image.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { isRoot, unprivileged } from '../../support/servers.ts';

const [UID, GID] = [unprivileged.uid ?? process.getuid!(), unprivileged.gid ?? process.getgid!()];

function readInstructions() {
  const lines = readFileSync('docker/Dockerfile', 'utf8').replaceAll('\\\n', '').split('\n');
  return lines.filter((line) => /^[A-Z]/.test(line)).map((line) => /^(\w+) (.*)/.exec(line)!.slice(1));
}

function changeOwner(path: string, owner: string) {
  if (isRoot) execFileSync('chown', ['-hR', owner.startsWith('root') ? '0:0' : `${UID}:${GID}`, path]);
}

/** Copies the files of a fresh clone, plus uncommitted changes, to `target`. */
function copyContext(target: string) {
  const files = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    encoding: 'utf8',
  });
  for (const file of files.split('\0').filter(existsSync)) cpSync(file, join(target, file));
}

/** Build steps inherit this machine's registry, and no other setting of the npm process that runs the test. */
function buildEnvironment(home: string) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_|YARDMASTER_|VITEST|NODE_(ENV|PATH|OPTIONS))/i.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    HOME: home,
    PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
    npm_config_registry: execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim(),
  };
}

export async function buildImage(directory: string) {
  const home = join(directory, 'home');
  mkdirSync(home);
  const env = buildEnvironment(home);
  changeOwner(home, 'node');
  const image = {
    root: '',
    user: '',
    workdir: '',
    env: {} as Record<string, string>,
    entrypoint: [],
    command: [],
    health: [],
  };
  const resolveImagePaths = (text: string) =>
    text.replace(/(?<=^|[ =:])\/(?=(app|data|files|home)\b)/g, `${image.root}/`);
  const steps = {
    FROM(base: string) {
      Object.assign(image, {
        root: join(directory, / AS (\w+)/.exec(base)?.[1] ?? 'image'),
        user: 'root',
        workdir: '/',
      });
      mkdirSync(join(image.root, 'home/node'), { recursive: true });
      changeOwner(join(image.root, 'home/node'), 'node');
    },
    USER: (user: string) => (image.user = user),
    WORKDIR: (path: string) => mkdirSync((image.workdir = resolveImagePaths(path)), { recursive: true }),
    COPY(line: string) {
      const [, stage, owner, from, to] = /^(?:--from=(\w+) )?--chown=(\S+) (\S+) (\S+)$/.exec(line)!;
      const target = to === '.' ? image.workdir : resolveImagePaths(to);
      if (stage) execFileSync('cp', ['-a', join(directory, stage, from), target]);
      else copyContext(target);
      changeOwner(target, owner);
    },
    RUN: (line: string) =>
      promisify(execFile)('sh', ['-c', resolveImagePaths(line).replace('-o node -g node', `-o ${UID} -g ${GID}`)], {
        cwd: image.workdir,
        env,
        ...(image.user !== 'root' && unprivileged),
      }),
    ENV: (line: string) =>
      Object.assign(
        image.env,
        Object.fromEntries(
          resolveImagePaths(line)
            .replace('$PATH', env.PATH)
            .split(/ +/)
            .map((pair) => pair.split('=')),
        ),
      ),
    HEALTHCHECK: (line: string) => (image.health = JSON.parse(line.split(' CMD ')[1]).map(resolveImagePaths)),
    ENTRYPOINT: (line: string) => (image.entrypoint = JSON.parse(line)),
    CMD: (line: string) => (image.command = JSON.parse(line)),
    VOLUME() {},
    EXPOSE() {},
  };
  for (const [name, rest] of readInstructions()) await steps[name](rest);
  return image;
}
