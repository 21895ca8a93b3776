import { existsSync, readdirSync, readFileSync, statSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@yardmaster/client';
import type { Cluster } from '../../support/cluster.ts';
import type { DatabaseInspector } from '../../support/database-inspector.ts';
import type { Random } from '../../support/random.ts';
import { getOrderingKey, POSTED_PROFILES, SUBMITTED_PROFILES } from '../../support/workload.ts';

const SEND_INTERVAL_MS = 50;
const MAX_PENDING_INPUTS = 60;
/** Too large to be stored inline. */
const PADDING = `\n${'x'.repeat(300_000)}`;

const listVisibleFiles = (directory: string) =>
  existsSync(directory) ? readdirSync(directory).filter((name) => !name.startsWith('.')) : [];

/** Submits input through every entry point, and consumes each output file as it appears. */
export class Load {
  readonly errors: string[] = [];
  #pendingCount = 0;
  #sentCount = 0;
  #sendTimer = setInterval(() => this.#pendingCount < MAX_PENDING_INPUTS && void this.#send(), SEND_INTERVAL_MS);
  #taskTimer = setInterval(() => void this.#completeTasks().catch(() => {}), 700);
  #readTimer = setInterval(() => this.read(), 10);
  private readonly cluster: Cluster;
  private readonly client: Client;
  readonly #inspector: DatabaseInspector;
  private readonly random: Random;

  constructor(cluster: Cluster, client: Client, inspector: DatabaseInspector, random: Random) {
    this.cluster = cluster;
    this.client = client;
    this.#inspector = inspector;
    this.random = random;
  }

  /** Whether every input has been acknowledged or ingested from its directory. */
  get isAllAccepted() {
    return (
      this.#pendingCount === 0 &&
      readdirSync(join(this.cluster.files, 'in')).every((name) => name.startsWith('.folder-'))
    );
  }

  stopSending() {
    clearInterval(this.#sendTimer);
  }

  close() {
    this.stopSending();
    clearInterval(this.#readTimer);
    clearInterval(this.#taskTimer);
  }

  read() {
    const out = join(this.cluster.files, 'out');
    for (const directory of listVisibleFiles(out)) {
      for (const name of listVisibleFiles(join(out, directory))) {
        const text = readFileSync(join(out, directory, name), 'utf8');
        const { ctimeMs: renamedAt } = statSync(join(out, directory, name));
        unlinkSync(join(out, directory, name));
        // A truncated file matches no input.
        this.#inspector.recordDelivery(directory, directory === 'large' ? text.replace(PADDING, '') : text, renamedAt);
      }
    }
  }

  /** Completes each task on both controllers concurrently. The next poll retries failures. */
  async #completeTasks() {
    const { cluster } = this;
    const { items } = await (
      await cluster.fetch('/api/tasks', { url: this.random.pick(cluster.controllers).url })
    ).json();
    const complete = async (id: string, url: string) =>
      (await cluster.fetch(`/api/tasks/${id}/complete`, { url, method: 'POST', body: {} })).text();
    await Promise.all(items.flatMap(({ id }) => cluster.controllers.map(({ url }) => complete(id, url))));
  }

  async #send() {
    const { random, cluster, client } = this;
    const profile = random.chance(0.02) ? 'large' : random.pick([...SUBMITTED_PROFILES, ...POSTED_PROFILES, 'folder']);
    const input = `${profile}-${++this.#sentCount}`;
    this.#pendingCount++;
    try {
      let id: string | undefined;
      if (profile === 'folder') await cluster.putFile(`in/${input}.txt`, input);
      else if (profile === 'large') ({ id } = await client.submit(profile, input + PADDING, { name: input }));
      else if (POSTED_PROFILES.includes(profile) && (!SUBMITTED_PROFILES.includes(profile) || random.chance(0.5)))
        id = await this.#post(cluster.workers, `/${profile}`, input);
      else if (profile === 'ordered' || random.chance(0.3))
        id = await this.#post(cluster.controllers, `/api/profiles/${profile}/jobs?key=${getOrderingKey(input)}`, input);
      else ({ id } = await client.submit(profile, input));
      this.#inspector.accepted.set(input, id);
    } catch (error) {
      // An input that is rejected because the disk is full, or a restore has dropped its upload, was never accepted.
      if (!/ENOSPC|disk|upload was lost/.test(String(error))) this.errors.push(`${input}: ${String(error)}`);
    }
    this.#pendingCount--;
  }

  /** Retries the request on random `nodes` until it gets a final response. */
  async #post(nodes: Cluster['nodes'], path: string, input: string) {
    const headers = { authorization: `Bearer ${this.cluster.token}`, 'idempotency-key': input };
    for (; ; await sleep(300)) {
      const request = { method: 'POST', body: input, headers, signal: AbortSignal.timeout(4000) };
      const response = await fetch(this.random.pick(nodes).url + path, request).catch(() => undefined);
      const text = await response?.text().catch(() => undefined);
      if (!response || text === undefined || response.status >= 500 || [408, 429].includes(response.status)) continue;
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
      return response.headers.get('yardmaster-job') ?? (JSON.parse(text).id as string);
    }
  }
}
