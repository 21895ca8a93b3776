import type { Server } from 'node:http';
import { AllowList, handleJoinRequest, JOIN_PATH, type Node } from '@yardmaster/node';
import { CLIENT_PATH, type BackupMessage, type LeaderMessage, type WorkerMessage } from '@yardmaster/protocol';
import { acceptMessageSocket, getVersionConflict, type Upgrade } from '@yardmaster/protocol/transport';
import { trustForwarder } from './forwarding.ts';
import type { Gateway } from '../http/gateway.ts';
import type { NodeLink } from '../dispatch/worker-link.ts';
import type { Leadership } from '../election/leadership.ts';

/** Serves the other nodes: their requests to join, their links to the leader, and the calls that they forward. */
export function serveNodes(server: Server, node: Node, leadership: Leadership, gateway: Gateway): void {
  const allowed = new AllowList(node.settings);

  function acceptNode(upgrade: Upgrade): void {
    const address = upgrade.request.socket.remoteAddress ?? '';
    acceptMessageSocket<WorkerMessage | BackupMessage, LeaderMessage>(
      upgrade,
      { idleTimeoutMs: node.leaseMs * 0.8 },
      (link) => {
        link.onMessage = (message) => {
          const leader = leadership.runningLeader;
          if (!leader || (message.type !== 'hello' && message.type !== 'watch')) return link.close();
          const reason = allowed.getRejectionReason(address, message.name);
          if (reason) {
            node.recordEvent('refused', `${message.name} is refused: ${reason}`, message.name);
            link.send({ type: 'banned', reason });
            return link.close();
          }
          if (message.type === 'hello') return leader.handleHello(link as NodeLink, message);
          leader.addBackup(link as NodeLink, message.name);
          // It may rank higher.
          leadership.wake();
        };
      },
    );
  }

  server.on('request', (request, response) => {
    if (request.url!.split('?')[0] === JOIN_PATH) return handleJoinRequest(node.settings, allowed, request, response);
    trustForwarder(request);
    node.requests.track(response);
    gateway.serve(request, response);
  });
  server.on('upgrade', (request, socket, head) => {
    trustForwarder(request);
    // The gateway also rejects incompatible protocol versions.
    if (request.url === CLIENT_PATH || getVersionConflict(request.headers)) gateway.upgrade({ request, socket, head });
    else acceptNode({ request, socket, head });
  });
}
