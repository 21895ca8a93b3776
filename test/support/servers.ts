import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { homedir, tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listenOnLoopback } from './loopback.ts';

/** Where `.ci/install-servers` installs the servers that Debian does not package. */
const INSTALL_DIRECTORY = process.env.YARDMASTER_TEST_SERVERS ?? join(homedir(), '.cache/yardmaster-servers');
const NOBODY = 65534;

export const isRoot = process.getuid?.() === 0;

/** `spawn` options for servers that cannot run as root. */
export const unprivileged = isRoot ? { uid: NOBODY, gid: NOBODY } : {};

/** Returns the path of the program `name`. An absolute `name` is returned if it exists. */
export function findProgram(name: string): string | undefined {
  const directories = [
    join(`${INSTALL_DIRECTORY}-deployment`, 'bin'),
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    join(INSTALL_DIRECTORY, 'bin'),
  ];
  return (name.startsWith('/') ? [name] : directories.map((directory) => join(directory, name))).find(existsSync);
}

/** For `describe.skipIf`. Prints which of `programs` are missing, or throws if `CI` is set. */
export function isProgramMissing(suite: string, ...programs: string[]): boolean {
  const missing = programs.filter((name) => !findProgram(name));
  if (missing.length === 0) return false;
  const message = `${suite} needs ${missing.join(', ')}: run .ci/install-servers`;
  if (process.env.CI === 'true') throw new Error(message);
  process.stderr.write(`Skipped: ${message}\n`);
  return true;
}

/** Resolves with `count` distinct unused ports. */
export async function findFreePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer());
  const ports = await Promise.all(servers.map(listenOnLoopback));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

export const findFreePort = async () => (await findFreePorts(1))[0];

/** Creates a temporary directory, optionally owned by `owner`. */
export function createTempDirectory(owner: { uid?: number; gid?: number } = {}) {
  const path = mkdtempSync(join(tmpdir(), 'yardmaster-'));
  chmodSync(path, 0o755);
  if (owner.uid !== undefined) chownSync(path, owner.uid, owner.gid!);
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

/** Creates a self-signed certificate for 127.0.0.1 and localhost. `ca` is its PEM text. */
export function createCertificate(directory: string) {
  const [keyFile, certFile] = [join(directory, 'server.key'), join(directory, 'server.crt')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext';
  const names = 'subjectAltName=IP:127.0.0.1,DNS:localhost';
  execFileSync('openssl', [...request.split(' '), names, '-keyout', keyFile, '-out', certFile], { stdio: 'pipe' });
  chmodSync(keyFile, 0o644);
  return { keyFile, certFile, ca: readFileSync(certFile, 'utf8') };
}

async function probePort(port: number, host = '127.0.0.1') {
  const socket = connect(port, host);
  await once(socket, 'connect').finally(() => socket.destroy());
}

export interface ServerOptions {
  port: number;
  host?: string;
  /** A readiness probe, retried until it resolves once the port accepts connections. */
  ready?: () => Promise<unknown>;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
}

/** Runs a server in the foreground, in a process group of its own. `stop` kills the group. */
export async function startServer(program: string, args: string[], { port, host, ready, env, ...rest }: ServerOptions) {
  const child = spawn(findProgram(program)!, args, {
    ...rest,
    env: { ...process.env, ...env },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log = (log + text).slice(-8000)));
  const exited = once(child, 'exit');
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const kill = () => isRunning() && process.kill(-child.pid!, 'SIGKILL');
  process.on('exit', kill);
  const stop = async () => {
    process.off('exit', kill);
    kill();
    await exited;
  };

  /** Sends SIGTERM, and resolves with the exit code. */
  const terminate = async () => (child.kill('SIGTERM'), (await exited)[0]);

  for (const deadline = Date.now() + 150_000; ; await sleep(50)) {
    try {
      await probePort(port, host);
      await ready?.();
      return { stop, terminate, log: () => log };
    } catch (cause) {
      if (isRunning() && Date.now() < deadline) continue;
      await stop();
      throw new Error(`${program} did not start:\n${log}`, { cause });
    }
  }
}
