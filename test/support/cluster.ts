import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { connect } from '@yardmaster/client';
import { NodeProcess, type Settings } from './node-process.ts';
import { createDatabase } from './postgres.ts';
import { createTempDirectory } from './servers.ts';

export const TOKEN = 'test-admin-token-0123456789abcdef';
export const PASSWORD = 'test-admin-password';
export const SECRET = 'test-cluster-secret-0123456789abcdef';

/** For `describe.each`. If PostgreSQL is not installed, the global setup warns that its tests are skipped. */
export const DATABASES = process.env.TEST_POSTGRES ? ['sqlite', 'postgres'] : ['sqlite'];

export interface ClusterOptions {
  /** `sqlite`, `postgres` for a new database on the shared server, or a URL. */
  database?: string;
  controllers?: number;
  workers?: number;
  /** Applied to every node. The keys are those of the settings file. */
  settings?: Settings;
}

/** Real nodes on free ports, driven through the public API. Names are `controller-1`, `worker-1`, and so on. */
export class Cluster {
  readonly nodes: NodeProcess[] = [];
  readonly token = TOKEN;
  #directory = createTempDirectory();
  readonly data = join(this.#directory.path, 'data');
  readonly files = join(this.data, 'files');
  #clients: { close(): Promise<void> }[] = [];
  readonly settings: Settings;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  get controllers() {
    return this.nodes.filter(({ role }) => role === 'controller');
  }

  get workers() {
    return this.nodes.filter(({ role }) => role === 'worker');
  }

  /** The URL of the first running controller. */
  get url() {
    return (this.controllers.find(({ isRunning, url }) => isRunning && url) ?? this.controllers[0]).url;
  }

  /** Creates a node of this cluster without starting it. */
  createNode(role: 'controller' | 'worker', settings: Settings = {}, prefix?: string[]) {
    const name = `${role}-${this.nodes.filter((node) => node.role === role).length + 1}`;
    const sharedSettings = {
      data: this.data,
      secret: SECRET,
      adminToken: TOKEN,
      adminPassword: PASSWORD,
      httpPort: 0,
      messagePort: 0,
    };
    const node = new NodeProcess(
      role,
      { name, ...sharedSettings, drainGrace: '0s', ...this.settings, ...settings },
      prefix,
    );
    this.nodes.push(node);
    return node;
  }

  startNode(role: 'controller' | 'worker', settings: Settings = {}) {
    return this.createNode(role, settings).start();
  }

  getNode(name: string) {
    return this.nodes.find((node) => node.name === name)!;
  }

  /** Resolves with the leader, or undefined if there is none. */
  async getLeader() {
    const statuses = await Promise.all(this.controllers.map((node) => node.getHealthStatus('/health/leader')));
    return this.controllers[statuses.indexOf(200)];
  }

  /** An object as `body` is sent as JSON. */
  fetch(path: string, { method = 'GET', body, headers, url = this.url }: Record<string, unknown> = {}) {
    const isJson = body !== undefined && Object.getPrototypeOf(body) === Object.prototype;
    return fetch(`${String(url)}${path}`, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      duplex: 'half',
      headers: {
        authorization: `Bearer ${TOKEN}`,
        ...(isJson && { 'content-type': 'application/json' }),
        ...(headers as object),
      },
    } as RequestInit);
  }

  /** Resolves with the JSON response body. Rejects unless the status is 2xx. */
  async api(method: string, path: string, body?: unknown, headers?: Record<string, string>) {
    const response = await this.fetch(`/api${path}`, { method, body, headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** Saves profiles, each an object with its `name`. */
  async save(...profiles: Record<string, unknown>[]) {
    const definitions = profiles.map((profile) => ({
      kind: 'profile',
      name: profile.name,
      source: JSON.stringify(profile),
    }));
    return this.api('POST', '/apply', { definitions });
  }

  /** Resolves with the job's id. */
  async submit(profile: string, body: unknown, query = ''): Promise<string> {
    return (await this.api('POST', `/profiles/${profile}/jobs?${query}`, body)).id;
  }

  /** Resolves with the job once it has ended. */
  run(profile: string, body: unknown, query = '') {
    return this.api('POST', `/profiles/${profile}/jobs?wait=50s&${query}`, body);
  }

  getJob(id: string) {
    return this.api('GET', `/jobs/${id}`);
  }

  /** Lists the jobs that match `query`, across all pages. */
  async listJobs(query = '') {
    const jobs = [];
    for (let cursor = ''; ;) {
      const { items, next } = await this.api('GET', `/jobs?limit=1000&${query}${cursor}`);
      jobs.push(...items);
      if (!next) return jobs;
      cursor = `&cursor=${encodeURIComponent(next)}`;
    }
  }

  async getPayload(id: string, side: 'input' | 'output' = 'output') {
    return (await this.fetch(`/api/jobs/${id}/${side}`)).text();
  }

  async getStats(profile?: string) {
    return (await this.api('GET', profile ? `/stats?profile=${profile}` : '/stats')).jobs;
  }

  /** Connects a client to all controllers. `destroy` closes it. */
  async createClient(options = {}) {
    const client = await connect({ url: this.controllers.map(({ url }) => url), token: TOKEN, ...options });
    this.#clients.push(client);
    return client;
  }

  /** Atomically writes a file at `path`, relative to the files root. */
  async putFile(path: string, content: string | Uint8Array) {
    const file = join(this.files, path);
    const tempFile = join(dirname(file), `.${basename(file)}`);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(tempFile, content);
    await rename(tempFile, file);
  }

  /** Maps the name of each non-hidden file in `path`, relative to the files root, to its text. */
  async readDirectory(path: string): Promise<Record<string, string>> {
    const entries = await readdir(join(this.files, path), { withFileTypes: true }).catch(() => []);
    const names = entries.filter((entry) => entry.isFile() && !entry.name.startsWith('.')).map(({ name }) => name);
    return Object.fromEntries(
      await Promise.all(names.map(async (name) => [name, await readFile(join(this.files, path, name), 'utf8')])),
    );
  }

  /** Kills every node and removes the data directory. Prints the nodes' logs if `SHOW_LOGS` is set. */
  async destroy() {
    for (const client of this.#clients) void client.close();
    await Promise.all(this.nodes.map((node) => node.kill()));
    if (process.env.SHOW_LOGS) console.log(this.nodes.flatMap(({ output }) => output.split('\n')).join('\n'));
    this.#directory.remove();
  }
}

export async function startCluster({
  database = 'sqlite',
  controllers = 1,
  workers = 2,
  settings,
}: ClusterOptions = {}) {
  const url = database === 'postgres' ? await createDatabase(process.env.TEST_POSTGRES!) : database;
  const cluster = new Cluster({ database: database === 'sqlite' ? undefined : url, ...settings });
  const roles = [...Array(controllers).fill('controller'), ...Array(workers).fill('worker')];
  try {
    await Promise.all(roles.map((role) => cluster.startNode(role)));
    // Workers that started before the election are ready, but not yet connected to the leader.
    if (controllers > 0)
      await Promise.all(cluster.workers.map((worker) => worker.waitForOutput(/takes jobs from the leader/)));
  } catch (error) {
    await cluster.destroy();
    throw error;
  }
  return cluster;
}
