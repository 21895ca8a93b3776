import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  configureTimeouts,
  startDiscoveryResponder,
  bootstrapAdmin,
  formatHostPort,
  listen,
  Node,
  writeLocalAccess,
  type RunningNode,
  type Settings,
} from '@yardmaster/node';
import { getMonotonicMs } from '@yardmaster/protocol';
import { createTransportServer } from '@yardmaster/protocol/transport';
import { EXPRESS_SERVER_OPTIONS } from './http/express-app.ts';
import { createHttpHandlers } from './http/handlers.ts';
import { startEventLog } from './features/cluster/event-log.ts';
import { Gateway } from './http/gateway.ts';
import type { Leader } from './leader.ts';
import { Leadership } from './election/leadership.ts';
import { serveNodes } from './transport/message-port.ts';
import { openProxyPort } from './transport/proxy-port.ts';

const SHUTDOWN_POLL_INTERVAL_MS = 100;

/** The last controller waits up to `timeoutMs` for stopping workers, so that their running jobs are recorded. */
async function waitForWorkersToDrain(leader: Leader, timeoutMs: number): Promise<void> {
  const deadline = getMonotonicMs() + timeoutMs;
  await leader.agents.reconcileAgents(undefined);
  do await sleep(SHUTDOWN_POLL_INTERVAL_MS);
  while (
    getMonotonicMs() < deadline &&
    !leader.signal.aborted &&
    [...leader.scheduler.workers.values()].some(({ availability }) => availability === 'finishing')
  );
}

export async function startController(settings: Settings): Promise<RunningNode> {
  const node = new Node('controller', settings, EXPRESS_SERVER_OPTIONS);
  await node.listen();
  const messages = createTransportServer(() => node.keyring.getTransportKeys());
  configureTimeouts(messages, settings);
  const messagePort = await listen(messages, settings.host, settings.messagePort, 'messagePort');
  const messageAddress = formatHostPort(settings.advertise, messagePort);
  // Rejects node connections until startup completes, so that they do not hang.
  const rejectConnection = (socket: Socket): void => void socket.destroy();
  messages.on('connection', rejectConnection);
  const leadership = new Leadership(node);
  await leadership.removeStaleLeaderFile();
  const startedAt = getMonotonicMs();
  await node.join(messageAddress);
  if (settings.eventLog)
    startEventLog(node, settings.eventLog, Math.floor(node.membership.now() - (getMonotonicMs() - startedAt)));

  const password = await bootstrapAdmin(node.store, { password: settings.adminPassword, token: settings.adminToken });
  await writeLocalAccess(node.store, { data: settings.data, name: node.name, url: node.url });

  const gateway = new Gateway(node, leadership, createHttpHandlers(node, leadership));
  node.server.on('upgrade', (request, socket, head) => gateway.upgrade({ request, socket, head }));
  serveNodes(messages.off('connection', rejectConnection), node, leadership, gateway);
  const announcer = settings.multicast
    ? await startDiscoveryResponder(settings, node.keyring, messageAddress)
    : undefined;
  const proxy = await openProxyPort(node, leadership);
  node.metrics.addGauge('yardmaster_leader', 'Whether this controller leads.', () =>
    Number(leadership.leader !== undefined),
  );

  await node.startServing({
    serve: (request, response) => gateway.serve(request, response),
    isIdle: () => !leadership.runningLeader || leadership.candidates.every(({ drain }) => drain && !node.stopping),
    isIndispensable: () => leadership.runningLeader !== undefined && leadership.candidates.every(({ drain }) => drain),
    getWarning: () => leadership.problem,
  });
  leadership.start();
  await leadership.settled.promise;
  node.log.info(`the controller serves ${node.url}, and nodes on port ${messagePort}`);

  return {
    node,
    password,
    ports: { httpPort: String(node.port), messagePort: String(messagePort) },
    async stop(together) {
      node.stopping = true;
      announcer?.close();
      void node.membership.heartbeatNow();
      const hasSuccessor = leadership.candidates.length > 0;
      // Behind a load balancer there are other controllers. It needs time to detect that this one is stopping.
      const grace = sleep(hasSuccessor && !together ? settings.drainGrace : 0);
      if (!hasSuccessor && leadership.runningLeader)
        await waitForWorkersToDrain(leadership.runningLeader, settings.drainTimeout);
      await leadership.stepDown(together);
      await grace;
      proxy?.close();
      if (hasSuccessor) await node.finishRequests(together);
      messages.close();
      leadership.close();
      await node.close();
    },
  };
}
