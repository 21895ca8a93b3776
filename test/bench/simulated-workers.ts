// Many workers in one process. Each has its own heartbeat and socket, and sleeps instead of converting.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { NODE_PROTOCOL } from '@yardmaster/protocol';
import { connectTransport } from '@yardmaster/protocol/transport';
import { openStore } from '@yardmaster/store';
import { Keyring } from '../../packages/node/src/security/keyring.ts';

const HEARTBEAT_MS = 1000;
const LEASE_MS = 10_000;

export interface SimulatedWorkerOptions {
  database: string;
  data: string;
  secret: string;
  address: string;
  workers: number;
  concurrency: number;
  waitMs: number;
}

export async function startSimulatedWorkers({
  database,
  data,
  secret,
  address,
  workers,
  concurrency,
  waitMs,
}: SimulatedWorkerOptions) {
  const store = await openStore({ database, data, role: 'controller' });
  const key = new Keyring(secret).getTransportKeys()[0];
  const completedCounts = Array.from({ length: workers }, () => 0);
  const stops: (() => void)[] = [];

  async function start(number: number) {
    const [name, incarnation] = [`simulated-${number}`, randomUUID()];
    const location = { machine: hostname(), url: `https://${address}`, messageAddress: null };
    await store.nodes.join(
      { name, incarnation, role: 'worker', labels: [], priority: 0, version: '0', ...location },
      LEASE_MS,
      undefined,
    );
    const status = { state: 'active', ready: true, revision: 2 ** 30, problem: null } as const;
    await store.nodes.sendHeartbeat(incarnation, LEASE_MS, status);
    const heartbeatTimer = setInterval(
      () => void store.nodes.sendHeartbeat(incarnation, LEASE_MS, status).catch(() => {}),
      HEARTBEAT_MS,
    );

    const socket = await connectTransport(address, { key, idleTimeoutMs: 2400 });
    stops.push(() => (clearInterval(heartbeatTimer), socket.abort()));
    const report = ({ token, jobs }, startedAt: number) => {
      completedCounts[number] += jobs.length;
      socket.send({
        type: 'reports',
        positions: jobs.map(({ position }) => position),
        tokens: jobs.map(() => token),
        reports: jobs.map(({ input }) => ({
          status: 'succeeded',
          version: 1,
          startedAt,
          endedAt: Date.now(),
          output: input,
        })),
      });
    };
    await new Promise((welcomed) => {
      socket.onMessage = (message) => {
        if (message.type === 'welcome') welcomed(undefined);
        if (message.type === 'assign') setTimeout(report, waitMs, message, Date.now());
      };
      const capacity = { credits: 2048, concurrency, filesMarker: '', draining: false, holds: [] };
      socket.send({ type: 'hello', protocol: NODE_PROTOCOL, name, incarnation, ...capacity });
    });
  }

  for (let number = 0; number < workers; number++) await start(number);
  return {
    /** The number of completed jobs of each worker. */
    completedCounts,
    stop: () => (stops.forEach((stop) => stop()), store.close()),
  };
}
