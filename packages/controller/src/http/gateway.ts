import { STATUS_CODES, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseBearerToken, sendProblem, createAddressMatcher, type AddressMatcher, type Node } from '@yardmaster/node';
import { CLIENT_PATH, getErrorMessage, getMonotonicMs, RequestError, type Principal } from '@yardmaster/protocol';
import { NO_SHARED_VERSION, getVersionConflict, type Upgrade } from '@yardmaster/protocol/transport';
import type { ClientService } from '../transport/client-service.ts';
import { PAYLOADS_PATH, transferPayload } from '../transport/tickets.ts';
import { getCaller, Forwarder, trustProxies } from '../transport/forwarding.ts';
import type { Leader } from '../leader.ts';
import type { Leadership } from '../election/leadership.ts';
import { LivenessMonitor } from '../election/liveness-monitor.ts';

const LEADER_POLL_INTERVAL_MS = 25;
const MAX_HOPS = 3;

/** What a controller serves besides its health. */
export interface HttpHandlers {
  /** The Control Center's files, which any controller serves. */
  pages: RequestListener;
  /** Creates the API handler for one leader epoch. */
  createApi(leader: Leader): RequestListener;
}

/** Routes API requests and client connections to the local or remote leader, and delays them while there is none. */
export class Gateway {
  #forwarder: Forwarder;
  #liveness: LivenessMonitor;
  #isProxy: AddressMatcher | undefined;
  #leaderHandlers: { api: RequestListener; clients: ClientService } | undefined;
  private readonly node: Node;
  private readonly leadership: Leadership;
  readonly #handlers: HttpHandlers;

  constructor(node: Node, leadership: Leadership, handlers: HttpHandlers) {
    this.node = node;
    this.leadership = leadership;
    this.#handlers = handlers;
    this.#forwarder = new Forwarder(node.keyring.getKey('link'));
    this.#isProxy = createAddressMatcher(node.settings.trustedProxies);
    node.catalog.on('change', () => this.#forwarder.useKey(node.keyring.getKey('link')));
    this.#liveness = new LivenessMonitor(leadership);
    leadership.on(
      'elected',
      (leader) => (this.#leaderHandlers = { api: handlers.createApi(leader), clients: leader.clients }),
    );
    leadership.on('change', () => this.#onChange());
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    const url = request.url!;
    if (this.#isProxy) trustProxies(request, this.#isProxy);
    if (/^\/health\/leader($|\?)/.test(url)) {
      const leader = this.leadership.leader !== undefined;
      response.writeHead(leader ? 200 : 503, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      return void response.end(JSON.stringify({ leader }));
    }
    if (!/^\/api($|[/?])/i.test(url)) return this.#handlers.pages(request, response);
    this.#handleApiRequest(request, response).catch((error: unknown) => {
      if (error instanceof RequestError) return sendProblem(response, error.status, error.message);
      sendProblem(
        response,
        503,
        `the call broke off, and may or may not have been carried out: ${getErrorMessage(error)}`,
      );
    });
  }

  upgrade(upgrade: Upgrade): void {
    const { socket } = upgrade;
    socket.on('error', () => socket.destroy());
    this.#connect(upgrade).catch((error: unknown) => {
      const status = error instanceof RequestError ? error.status : 503;
      const body = JSON.stringify({ status, detail: getErrorMessage(error) });
      const headers = `connection: close\r\ncontent-type: application/problem+json\r\ncontent-length: ${Buffer.byteLength(body)}`;
      // A client that never closes its socket would otherwise keep the connection open indefinitely.
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
    });
  }

  async #handleApiRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (request.url!.startsWith(PAYLOADS_PATH))
      return transferPayload(this.node, () => this.#authenticate(request), request, response);
    const forward = (address: string, leaderLost: AbortSignal): Promise<boolean> =>
      this.#forwarder.request(address, request, response, leaderLost);
    while (!this.leadership.leader) if (!(await this.#reachLeader(request, forward))) return;
    this.leadership.leader.calls.track(response);
    this.#leaderHandlers!.api(request, response);
  }

  async #connect(upgrade: Upgrade): Promise<void> {
    const { request } = upgrade;
    const conflict = getVersionConflict(request.headers);
    if (conflict) throw new RequestError(NO_SHARED_VERSION, conflict);
    if (request.url !== CLIENT_PATH) throw new RequestError(404, 'there is no WebSocket at this path');
    await this.#authenticate(request);
    if (
      await this.#reachLeader(request, (address, leaderLost) => this.#forwarder.upgrade(address, upgrade, leaderLost))
    ) {
      this.#leaderHandlers!.clients.accept(upgrade, parseBearerToken(request.headers.authorization)!);
    }
  }

  /** Cookies are not accepted here, which prevents cross-site requests. */
  async #authenticate({ headers }: IncomingMessage): Promise<Principal> {
    const principal = await this.node.authenticator.authenticate(parseBearerToken(headers.authorization) ?? '');
    if (!principal) throw new RequestError(401, 'the token is missing, wrong, expired or revoked');
    return principal;
  }

  /** Resolves with true if this controller leads, and with false once the request has been forwarded. */
  async #reachLeader(
    request: IncomingMessage,
    forward: (address: string, leaderLost: AbortSignal) => Promise<boolean>,
  ): Promise<boolean> {
    const { leadership, node } = this;
    const deadline = getMonotonicMs() + leadership.leaderWaitTimeoutMs;
    const { hops } = getCaller(request);
    while (!leadership.leader) {
      const { remoteLeader } = leadership;
      if (
        remoteLeader &&
        hops < MAX_HOPS &&
        (await forward(remoteLeader.messageAddress!, this.#liveness.getLossSignal(remoteLeader)))
      )
        return false;
      const health = node.getHealth();
      if (health.status === 500 && !remoteLeader && leadership.candidates.length === 0)
        throw new RequestError(503, health.detail);
      if (getMonotonicMs() > deadline || request.socket.destroyed)
        throw new RequestError(503, leadership.problem ?? 'no controller leads at the moment');
      await sleep(LEADER_POLL_INTERVAL_MS);
    }
    return true;
  }

  #onChange(): void {
    if (!this.leadership.leader) this.#leaderHandlers?.clients.disconnect();
    this.#forwarder.reset();
  }
}
