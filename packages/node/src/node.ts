import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import type { IncomingMessage, RequestListener, Server, ServerOptions, ServerResponse } from 'node:http';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadPlugins } from '@yardmaster/engine';
import { isPresent, getErrorMessage, type NodeRole, type NodeState } from '@yardmaster/protocol';
import type { Store } from '@yardmaster/store';
import { TokenAuthenticator } from './security/token-authenticator.ts';
import { createBucketPayloadStore } from './bucket-payloads.ts';
import { ApplicationCheck } from './membership/application-check.ts';
import { CatalogSync } from './definitions/catalog-sync.ts';
import { readOldSecret } from './security/cluster-secret.ts';
import {
  parseBearerToken,
  createHttpServer,
  formatHostPort,
  listen,
  RequestTracker,
  sendProblem,
} from './http/server.ts';
import { NotAllowedError, requestJoinConfig } from './membership/join-config.ts';
import { createLog, ErrorState, type Log } from './log.ts';
import { Membership } from './membership/membership.ts';
import { Metrics } from './metrics.ts';
import { readOrCreateToken } from './persistent-token.ts';
import { openDatabase } from './open-database.ts';
import type { Flags } from './config/setting-specs.ts';
import { AdmissionControl } from './jobs/admission-control.ts';
import { release } from './release.ts';
import type { Settings } from './config/settings.ts';
import { RolloutExecutor } from './rollouts/rollout-executor.ts';
import { Keyring } from './security/keyring.ts';

const { version } = release;
const LEAVE_TIMEOUT_MS = 2000;
const REQUEST_DRAIN_TIMEOUT_MS = { alone: 60_000, together: 5000 };

export interface Health {
  status: 200 | 500 | 503;
  detail: string;
}

/** The behaviour that differs between a controller and a worker. */
export interface RoleHandlers {
  /** Handles all requests except `/health` and `/metrics`. */
  serve: RequestListener;
  /** Whether a draining node has completed all work that it accepted. */
  isIdle(): boolean;
  /** Whether no other node can replace this one. If so, `/health` stays 200 after `nodes drain`. */
  isIndispensable?(): boolean;
  /** Returns a warning for the node's status. It does not make the node unhealthy. */
  getWarning(): string | null;
}

/** A controller or a worker that has started. */
export interface RunningNode {
  node: Node;
  ports: Flags;
  password?: string | undefined;
  /** Drains and closes the node. `isClusterShutdown` means that all nodes are stopping. */
  stop(isClusterShutdown: boolean): Promise<void>;
}

/** What controllers and workers share: the HTTP port with its health, the database, membership and the catalog. */
export class Node {
  readonly version = version;
  readonly metrics = new Metrics();
  readonly requests = new RequestTracker();
  readonly server: Server;
  readonly admissionControl: AdmissionControl;
  /** Resolves when the node requests its own exit: with `'restart'`, or with a fatal error. */
  readonly exitRequested = Promise.withResolvers<'restart' | Error>();
  /** While any of these has a message, the node is unhealthy. */
  readonly healthErrors: ErrorState[] = [];
  stopping = false;
  // Set by `listen` and `join`.
  name!: string;
  port!: number;
  url!: string;
  log!: Log;
  keyring!: Keyring;
  clusterId!: string;
  store!: Store;
  membership!: Membership;
  catalog!: CatalogSync;
  authenticator!: TokenAuthenticator;
  #handlers: RoleHandlers | undefined;
  #rolloutExecutor: RolloutExecutor | undefined;
  #applicationCheck: ApplicationCheck | undefined;
  readonly role: NodeRole;
  readonly settings: Settings;

  constructor(role: NodeRole, settings: Settings, serverOptions?: ServerOptions) {
    this.role = role;
    this.settings = settings;
    this.admissionControl = new AdmissionControl(this);
    this.server = createHttpServer(
      settings,
      (request, response) => this.#routeRequest(request, response),
      serverOptions,
    );
  }

  get draining(): boolean {
    return this.stopping || this.membership?.lastHeartbeat?.drain === true || this.#applicationCheck?.isDown === true;
  }

  get leaseMs(): number {
    return this.settings.heartbeat * this.settings.missedHeartbeats;
  }

  /** Whether the node has started and has no health error. It may be draining. */
  get isHealthy(): boolean {
    return this.#handlers !== undefined && this.#getHealthError() === undefined;
  }

  /** Whether the node has no health error, apart from those of its database connection. */
  get isHealthyExceptDatabase(): boolean {
    return this.healthErrors.every(
      (errorState) =>
        !errorState.message || errorState === this.membership.errorState || errorState === this.catalog.errorState,
    );
  }

  /** Opens the HTTP port. `/health` responds with 503 until `startServing`. */
  async listen(): Promise<void> {
    const { settings } = this;
    await loadPlugins(settings.plugins);
    await mkdir(settings.data, { recursive: true, mode: 0o700 });
    const secret = settings.secret ?? (await readOrCreateToken(join(settings.data, 'secret'), 0o600));
    this.keyring = new Keyring(secret, await readOldSecret(settings));
    const log = await createLog(settings.logLevel);
    this.port = await listen(this.server, settings.host, settings.httpPort, 'httpPort');
    this.url = `${settings.tlsCert ? 'https' : 'http'}://${formatHostPort(settings.advertise, this.port)}`;
    this.name = settings.name ?? `${hostname().split('.')[0]}-${this.role}-${this.port}`;
    this.log = log.child({ node: this.name });
  }

  /** Opens the database, becomes a member and loads every definition. */
  async join(messageAddress: string | null): Promise<void> {
    const { settings, role, name, url, log } = this;
    const databaseErrorState = new ErrorState(log, 'the database answers');
    this.healthErrors.push(databaseErrorState);
    const store = (this.store = await openDatabase(settings, role, this.keyring, databaseErrorState));
    this.clusterId = await store.metadata.getOrInsert('cluster', randomBytes(5).toString('hex'));
    await this.#assertAllowedByLeader();

    const catalog = (this.catalog = new CatalogSync(store, this.keyring, log));
    store.payloads.useBuckets(
      createBucketPayloadStore(() => catalog.current),
      settings.payloadStore,
    );
    const { labels, priority } = settings;
    const membership: Membership = (this.membership = new Membership({
      store,
      log,
      identity: {
        name,
        role,
        machine: hostname(),
        url,
        messageAddress,
        labels: role === 'worker' ? labels : [],
        priority,
        version,
      },
      intervalMs: settings.heartbeat,
      leaseMs: this.leaseMs,
      getStatus: () => ({
        state: this.#getState(),
        ready: this.isHealthy && !this.stopping,
        revision: catalog.current.revision,
        problem:
          this.healthErrors.find((errorState) => errorState !== membership.errorState && errorState.message)?.message ??
          this.#handlers?.getWarning() ??
          null,
      }),
    }));
    this.healthErrors.push(membership.errorState, catalog.errorState);
    this.authenticator = new TokenAuthenticator(store, membership.now);
    membership.on('heartbeat', ({ revision }) => void catalog.syncToRevision(revision));
    membership.on('joined', () => this.recordEvent('joined', `${name} joined as a ${role}`));
    membership.on('refused', this.exitRequested.resolve);
    catalog.on('change', () => {
      this.authenticator.clearCache();
      void membership.heartbeatNow();
    });
    await this.#startApplicationCheck();
    await membership.join();
    await store.clusterSecret.announceNextSecret(name, this.keyring.nextKeyCheckValue);
    await catalog.syncToRevision(membership.lastHeartbeat!.revision);
    this.metrics.addGauge('yardmaster_node_info', 'Always 1.', () => 1, { name, role, version });
    this.metrics.addCounter(
      'yardmaster_http_responses_total',
      'Responses of the HTTP port, except for health and metrics.',
      'code',
      () => Object.fromEntries([2, 3, 4, 5].map((digit) => [`${digit}xx`, this.requests.responseCounts[digit]!])),
    );
    this.metrics.addGauge('yardmaster_node_faulty', 'Whether /health answers 500.', () =>
      Number(this.getHealth().status === 500),
    );
    this.metrics.addGauge('yardmaster_input_refused', 'Whether a limit of backlog or disk makes it refuse input.', () =>
      Number(this.admissionControl.rejection !== undefined),
    );
    this.metrics.addGauge('yardmaster_node_healthy', 'Whether /health answers 200.', () =>
      Number(this.getHealth().status === 200),
    );
    this.metrics.addGauge(
      'yardmaster_node_revision',
      'The revision of the definitions loaded.',
      () => catalog.current.revision,
    );
  }

  /** Starts routing requests to `handlers`, and publishes the node as ready. */
  async startServing(handlers: RoleHandlers): Promise<void> {
    this.#handlers = handlers;
    this.#rolloutExecutor = new RolloutExecutor(this);
    await this.membership.heartbeatNow();
  }

  getHealth(): Health {
    const healthError = this.#getHealthError();
    if (healthError) return { status: 500, detail: healthError };
    if (!this.#handlers) return { status: 503, detail: 'starting' };
    if (!this.draining) return { status: 200, detail: 'ready' };
    return !this.stopping && this.#handlers.isIndispensable?.()
      ? { status: 200, detail: 'drain requested, but no other controller can serve' }
      : { status: 503, detail: this.#getState() };
  }

  /** Logs a cluster event, and stores it on a best-effort basis. */
  recordEvent(kind: string, message: string, node = this.name): void {
    this.log.info({ event: kind }, message);
    this.store.events.add({ node, kind, message }).catch(() => {});
  }

  /**
   * Stops accepting connections, and waits for in-flight requests for up to `REQUEST_DRAIN_TIMEOUT_MS` or
   * `drainTimeout`.
   */
  async finishRequests(isClusterShutdown: boolean): Promise<void> {
    this.server.close();
    const timeoutMs = Math.min(
      REQUEST_DRAIN_TIMEOUT_MS[isClusterShutdown ? 'together' : 'alone'],
      this.settings.drainTimeout,
    );
    await Promise.race([this.requests.waitUntilIdle(), sleep(timeoutMs)]);
  }

  /** Leaves the cluster and closes all resources. Waits at most `LEAVE_TIMEOUT_MS` for the database. */
  async close(): Promise<void> {
    await Promise.race([this.#rolloutExecutor?.waitForSteps(), sleep(this.settings.drainTimeout)]);
    this.server.close();
    this.server.closeAllConnections();
    this.catalog.close();
    this.#applicationCheck?.close();
    const leaveCluster = async (): Promise<void> => {
      this.recordEvent('left', `${this.name} left`);
      await this.membership.leave();
      await this.store.close();
    };
    await Promise.race([
      leaveCluster().catch((error: unknown) => this.log.warn(`could not leave the cluster: ${getErrorMessage(error)}`)),
      sleep(LEAVE_TIMEOUT_MS),
    ]);
  }

  /**
   * Throws if the leader's allow list rejects this node. Without a leader, the check happens on the first connection to
   * one.
   */
  async #assertAllowedByLeader(): Promise<void> {
    const { holder } = await this.store.lease.read();
    const leader = holder !== null && (await this.store.nodes.find('incarnation', holder));
    if (!leader || !isPresent(leader) || leader.name === this.name) return;
    await requestJoinConfig(leader.messageAddress!, this.keyring, this.name).catch((error: unknown) => {
      if (error instanceof NotAllowedError) throw error;
    });
  }

  async #startApplicationCheck(): Promise<void> {
    const application = (this.#applicationCheck = new ApplicationCheck(this.settings, this.log));
    this.healthErrors.push(application.errorState);
    await application.start(() => {
      const { message } = application.errorState;
      this.recordEvent(
        message ? 'down' : 'up',
        `${this.name} is ${message ? `out: ${message}` : 'back: the application is up'}`,
      );
      void this.membership.heartbeatNow();
    });
  }

  #getState(): NodeState {
    if (!this.draining) return 'active';
    return this.#handlers?.isIdle() ? 'drained' : 'draining';
  }

  #getHealthError(): string | undefined {
    const errorState = this.healthErrors.find(({ message }) => message !== null)?.message;
    return (
      errorState ?? (this.#handlers && !this.membership.holdsLease ? 'the database does not answer in time' : undefined)
    );
  }

  #routeRequest(request: IncomingMessage, response: ServerResponse): void {
    const url = request.url!;
    // Makes clients reconnect, and so reach another node.
    if (this.stopping) response.setHeader('connection', 'close');
    if (url === '/health' || url.startsWith('/health?')) {
      const { status, detail } = this.getHealth();
      response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
      response.end(JSON.stringify({ healthy: status === 200, detail }));
    } else if (url === '/health/live') {
      response.writeHead(200, { 'content-type': 'application/json', 'cache-control': 'no-store' }).end('{"live":true}');
    } else if (!this.#handlers) {
      sendProblem(response, 503, 'this node is starting');
    } else if (url === '/metrics' || url.startsWith('/metrics?')) {
      this.#serveMetrics(request, response).catch((error: unknown) =>
        sendProblem(response, 500, getErrorMessage(error)),
      );
    } else {
      this.requests.track(response);
      this.#handlers.serve(request, response);
    }
  }

  async #serveMetrics(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!(await this.authenticator.authenticate(parseBearerToken(request.headers.authorization) ?? ''))) {
      return sendProblem(response, 401, 'send a token of any role as "Authorization: Bearer TOKEN"');
    }
    const { contentType, text } = await this.metrics.scrape();
    response.writeHead(200, { 'content-type': contentType }).end(text);
  }
}
