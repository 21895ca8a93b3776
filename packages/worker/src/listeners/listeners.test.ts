import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { httpAgent, type ListeningAgent, listeningAgents } from '@yardmaster/connectors';
import { canReply, loadProfile } from '@yardmaster/engine';
import type { Node } from '@yardmaster/node';
import { getErrorMessage, RequestError } from '@yardmaster/protocol';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { LocalJobs } from '../local-jobs/local-jobs.ts';
import { getCommittedResult, ListenerHost } from './listener-host.ts';
import type { Listener } from './listener.ts';
import { Listeners } from './listeners.ts';

const tcpAgent: ListeningAgent = {
  type: 'tcp',
  description: 'Accepts one input per TCP connection.',
  options: httpAgent.options.pick({ reply: true }),
  canReply: true,
  claimBy: 'headers',
  endpointLabel: 'port',
  getSourceName: () => 'tcp',
  getEndpointKey: () => 'tcp',
};
listeningAgents.push(tcpAgent);

/** Reads `TOKEN PROFILE BODY` from a connection, and replies with the job's output or an error message. */
class TcpListener implements Listener {
  readonly isActive = true;
  readonly #host: ListenerHost;
  readonly server = createServer({ allowHalfOpen: true }, (socket) => {
    const chunks: Buffer[] = [];
    socket.on('data', (chunk: Buffer) => chunks.push(chunk));
    socket.on('end', () => {
      void this.#handleInput(Buffer.concat(chunks).toString(), socket)
        .catch(getErrorMessage)
        .then((reply) => socket.end(reply));
    });
  });

  constructor(host: ListenerHost) {
    this.#host = host;
  }

  async start(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  async drain(): Promise<void> {
    await once(this.server.close(), 'close');
  }

  async #handleInput(line: string, socket: Socket): Promise<Uint8Array> {
    const host = this.#host;
    const [token, profile, body] = line.split(' ') as [string, string, string];
    if (!(await host.authenticate(token))) throw new RequestError(401, 'invalid token');
    const loaded = host.node.catalog.current.profiles.get(profile)!;
    host.assertAccepting(profile, loaded);
    await host.checkAdmission(undefined);
    const stored = await host.submit(loaded, { profile, info: {}, input: Buffer.from(body) }, undefined, true);
    return (getCommittedResult(stored) ?? (await host.waitForResult(stored.id, socket))).output as Uint8Array;
  }
}

async function startListener({ queuedBytes = 0, hasReport = true } = {}) {
  const loaded = loadProfile('orders', 1, 'name: orders\nagent: { type: tcp }', true);
  const node = {
    catalog: { current: { profiles: new Map([['orders', loaded]]) } },
    authenticator: { authenticate: (token: string) => Promise.resolve(token === 'valid' ? {} : undefined) },
    membership: { holdsLease: true },
    admissionControl: {},
    store: { jobs: { find: () => Promise.resolve({ outcome: { output: Buffer.from('polled') } }) } },
  };
  const convert = ({ input }: { input: Buffer }) =>
    Promise.resolve({ id: '1', repeated: false, report: hasReport && { status: 'succeeded', output: input } });
  const jobs = { runs: new Map(), queuedBytes, convert } as unknown as LocalJobs;
  const host = new ListenerHost(node as unknown as Node, jobs, () => ({ labels: [], sharesFiles: true }));
  const listener = new TcpListener(host);
  const listeners = new Listeners(host, [() => listener]);
  await listeners.start();
  onTestFinished(() => void listener.server.close());
  const { port } = listener.server.address() as AddressInfo;
  const openSocket = () => connect(port, '127.0.0.1');
  const sendInput = (line: string) => text(openSocket().end(line));
  return { loaded, host, server: listener.server, listeners, openSocket, sendInput };
}

test('a listening agent is valid in a profile, and its listener replies with the output', async () => {
  const { loaded, sendInput } = await startListener();
  expect(canReply(loaded.spec?.agent)).toBe(true);
  expect(await sendInput('valid orders hello')).toBe('hello');
  expect(await sendInput('expired orders hello')).toBe('invalid token');
});

test('a result that is not committed with the input is read from the store', async () => {
  const { sendInput } = await startListener({ hasReport: false });
  expect(await sendInput('valid orders hello')).toBe('polled');
});

test('a full or drained worker rejects input', async () => {
  const { host, sendInput } = await startListener({ queuedBytes: Infinity });
  expect(await sendInput('valid orders hello')).toMatch(/all the requests that it can hold/);
  host.isClosed = true;
  expect(await sendInput('valid orders hello')).toBe('this worker is drained');
});

test('drain waits for an open transfer', async () => {
  const { server, listeners, openSocket } = await startListener();
  const socket = openSocket();
  await once(server, 'connection');
  const onDrained = vi.fn();
  const drained = listeners.drain(60_000).then(onDrained);
  await new Promise(setImmediate);
  expect(onDrained).not.toHaveBeenCalled();
  expect(await text(socket.end('valid orders hello'))).toBe('hello');
  await drained;
});

test('drain resolves after timeoutMs while a transfer is open', async () => {
  const { server, listeners, openSocket } = await startListener();
  const socket = openSocket();
  await once(server, 'connection');
  await listeners.drain(1);
  expect(server.listening).toBe(false);
  await text(socket.end());
});
