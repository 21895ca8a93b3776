import type { DatabaseInspector } from '../support/database-inspector.ts';
import { getOrderingKey, POSTED_PROFILES, SUBMITTED_PROFILES } from '../support/workload.ts';
import { disk } from './disk.ts';
import { sendRequest, type SimulatedRequest } from './network.ts';
import { TOKEN, type SimulatedNode } from './nodes.ts';
import { simulator } from './simulator.ts';

/** Simulates API clients, which retry each request until they get a response. */
export class SimulatedClients {
  /** Inputs that have been sent and not yet acknowledged. */
  pendingCount = 0;
  #sentCount = 0;
  readonly #nodes: SimulatedNode[];
  readonly #inspector: DatabaseInspector;
  readonly #onAcknowledged: (input: string) => void;

  constructor(nodes: SimulatedNode[], inspector: DatabaseInspector, onAcknowledged: (input: string) => void) {
    this.#nodes = nodes;
    this.#inspector = inspector;
    this.#onAcknowledged = onAcknowledged;
  }

  async api(method: string, path: string, body?: unknown) {
    const headers = { 'content-type': 'application/json' };
    const text = await this.#requestWithRetry('controller', {
      method,
      path: `/api${path}`,
      body: JSON.stringify(body),
      headers,
    });
    return JSON.parse(text.slice(text.indexOf('\r\n\r\n')));
  }

  async save(profiles: { name: string }[]) {
    const definitions = profiles.map((spec) => ({ kind: 'profile', name: spec.name, source: JSON.stringify(spec) }));
    await this.api('POST', '/apply', { definitions });
  }

  /** Completes each task twice concurrently, and skips each ordering key that a failed job blocks. */
  async resolveWaits() {
    const post = (path: string) => this.#requestWithRetry('controller', { path: `/api${path}`, body: '{}' }, 409);
    for (; ; await simulator.sleep(simulator.random.between(0, 2000))) {
      const tasks = (await this.api('GET', '/tasks')).items.map(({ id }) => `/tasks/${id}/complete`);
      const keys = (await this.api('GET', '/keys?status=stuck')).items.map(({ job }) => `/keys/${job}/skip`);
      await Promise.all([...tasks, ...tasks, ...keys].map(post));
    }
  }

  async send() {
    const profile = simulator.random.pick([...SUBMITTED_PROFILES, ...POSTED_PROFILES, 'folder']);
    const input = `${profile}-${++this.#sentCount}`;
    if (profile === 'folder') {
      disk.files.set(`in/${input}.txt`, { bytes: Buffer.from(input), modified: simulator.date });
      return void this.#inspector.accepted.set(input, undefined);
    }
    this.pendingCount++;
    const isPosted =
      POSTED_PROFILES.includes(profile) && (!SUBMITTED_PROFILES.includes(profile) || simulator.random.chance(0.5));
    const answer = await this.#requestWithRetry(isPosted ? 'worker' : 'controller', {
      path: isPosted ? `/${profile}` : `/api/profiles/${profile}/jobs?key=${getOrderingKey(input)}`,
      body: input,
      headers: { 'idempotency-key': input },
      onAnswer: (status) => status < 300 && this.#onAcknowledged(input),
    });
    this.pendingCount--;
    const id = /(?:yardmaster-job: |"id":")(\d+)/i.exec(answer)![1];
    this.#inspector.accepted.set(input, id);
    if (simulator.random.chance(0.03))
      await this.#requestWithRetry('controller', { path: `/api/jobs/${id}/cancel` }, 409);
  }

  async #requestWithRetry(role: SimulatedNode['role'], request: SimulatedRequest, acceptedStatus?: number) {
    const headers = { authorization: `Bearer ${TOKEN}`, ...request.headers };
    for (; ; await simulator.sleep(simulator.random.between(50, 1000))) {
      const nodes = this.#nodes.filter((node) => node.role === role);
      const node = nodes.find(({ isLeader }) => isLeader) ?? simulator.random.pick(nodes);
      const { status, text } = await sendRequest(node.port, { ...request, headers });
      if ((status >= 200 && status < 300) || status === acceptedStatus) return text;
      if (status >= 400 && status < 500 && status !== 429) throw new Error(`${request.path} answered ${text}`);
    }
  }
}
