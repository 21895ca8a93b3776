// Runs the Compose file's services as plain processes. Each has its own loopback address, so it uses its real ports.
import { execFileSync, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { chownSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { PASSWORD, SECRET } from '../../support/cluster.ts';
import {
  createCertificate,
  findProgram,
  findFreePort,
  isRoot,
  startServer,
  unprivileged,
} from '../../support/servers.ts';

const VARIABLES = { POSTGRES_PASSWORD: 'password', YARDMASTER_SECRET: SECRET, YARDMASTER_ADMIN_PASSWORD: PASSWORD };

/** Validates and resolves `files` with `docker-compose config`, which needs no Docker engine. */
export function readComposeConfig(files = ['compose.yaml'], env: object = VARIABLES) {
  const args = [
    ...files.flatMap((file) => ['-f', `docker/${file}`]),
    '--env-file',
    '/dev/null',
    'config',
    '--format',
    'json',
  ];
  const { status, stdout, stderr } = spawnSync(findProgram('docker-compose')!, args, { env, encoding: 'utf8' });
  if (status !== 0 || stderr) throw new Error(stderr);
  return JSON.parse(stdout);
}

export class ComposeDeployment {
  readonly services = readComposeConfig().services;
  readonly containers = [];
  #subnet = `127.${randomInt(1, 255)}.${randomInt(1, 255)}`;
  #addressCount = 0;
  #servers = [];
  #dnsPort = 0;
  readonly #directory: string;
  readonly #image;
  readonly #database: string;

  constructor(directory: string, image, database: string) {
    this.#directory = directory;
    this.#image = image;
    this.#database = database;
    mkdirSync(join(directory, 'hosts'));
  }

  allocateAddress() {
    return `${this.#subnet}.${++this.#addressCount}`;
  }

  /** Starts a substitute for Docker's DNS server, which loads each new file in `hosts`. */
  async startDns() {
    const port = (this.#dnsPort = await findFreePort());
    const flags = `--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ --bind-interfaces --listen-address=127.0.0.1 --port=${port}`;
    this.#servers.push(
      await startServer('dnsmasq', [...flags.split(' '), `--hostsdir=${this.#directory}/hosts`], { port }),
    );
  }

  async startBalancer(withTls = false) {
    const [address, pem] = [this.allocateAddress(), join(this.#directory, 'tls.pem')];
    const { ca, keyFile } = withTls ? createCertificate(this.#directory) : {};
    if (ca) writeFileSync(pem, ca + readFileSync(keyFile, 'utf8'));
    const env = { BIND: address, DNS: `127.0.0.1:${this.#dnsPort}`, ...(ca && { TLS_PEM: pem }) };
    const file = resolve(this.services.balancer.volumes[0].source);
    execFileSync(findProgram('haproxy')!, ['-c', '-dW', '-f', file], { env });
    const server = await startServer('haproxy', ['-db', '-f', file], { host: address, port: 8080, env });
    this.#servers.push(server);
    const scheme = ca ? 'https' : 'http';
    return { api: `${scheme}://${address}:8080`, agents: `${scheme}://${address}:8081`, ca, log: server.log };
  }

  /** Starts one container of `service`, as the image's user and with its entry point. */
  async up(service: string) {
    const { command, environment, hostname, networks } = this.services[service];
    const address = this.allocateAddress();
    const name = hostname ?? `${service}-${this.#addressCount}`;
    const data = join(this.#directory, name);
    mkdirSync(data);
    if (isRoot) chownSync(data, unprivileged.uid!, unprivileged.gid!);
    // Per-container settings, and those that differ on the test network.
    const containerSettings = {
      YARDMASTER_HOST: address,
      YARDMASTER_NAME: name,
      YARDMASTER_DATA: data,
      YARDMASTER_DATABASE: this.#database,
    };
    const env = { ...this.#image.env, ...environment, ...containerSettings };
    if (env.YARDMASTER_TRUSTED_PROXIES) env.YARDMASTER_TRUSTED_PROXIES += ',127.0.0.1';
    const options = { env, cwd: data, ...unprivileged };
    const exec = (program: string, ...args: string[]) => spawnSync(program, args, { ...options, encoding: 'utf8' });
    const container = {
      name,
      service,
      url: `http://${address}:8080`,
      exec,
      isHealthy: () => exec(...this.#image.health).status === 0,
      start: async () => {
        const ready = async () =>
          void ((await fetch(`${container.url}/health`)).ok || (await Promise.reject(new Error('not ready'))));
        const server = await startServer('env', [...this.#image.entrypoint, ...command], {
          host: address,
          port: 8080,
          ready,
          ...options,
        });
        this.#servers.push(server);
        return Object.assign(container, server);
      },
    };
    this.containers.push(container);
    writeFileSync(
      join(this.#directory, 'hosts', name),
      `${address} ${service} ${networks.default?.aliases?.join(' ') ?? ''}\n`,
    );
    return container.start();
  }

  async down() {
    await Promise.all(this.#servers.map((server) => server.stop()));
  }
}
