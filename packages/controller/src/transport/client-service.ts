import { CLIENT_FRAME_BYTES, type ClientMessage, type ServerMessage } from '@yardmaster/protocol';
import { acceptMessageSocket, type Upgrade } from '@yardmaster/protocol/transport';
import { ClientSession, type ClientDependencies, type ClientLink } from './client-session.ts';
import type { LeaderService } from '../leader-service.ts';

/** The clients that are connected to one leader. */
export class ClientService implements LeaderService {
  /** Maps each connection to its token. */
  #links = new Map<ClientLink, string>();
  #bySession = new Map<string, ClientLink>();
  #restoredAt = 0;
  readonly #dependencies: ClientDependencies;

  constructor(dependencies: ClientDependencies) {
    this.#dependencies = dependencies;
  }

  async start(signal: AbortSignal): Promise<void> {
    this.#restoredAt = await this.#dependencies.node.store.events.getLastRestoreTime();
    // A revocation triggers a heartbeat, and an expiry is detected at the next one.
    const { membership } = this.#dependencies.node;
    const check = (): void => void this.#closeUnauthorized().catch(() => {});
    membership.on('heartbeat', check);
    signal.addEventListener('abort', () => membership.off('heartbeat', check));
  }

  /** `token` is rechecked for each frame, so that a revocation takes effect immediately. */
  accept(upgrade: Upgrade, token: string): void {
    acceptMessageSocket<ClientMessage, ServerMessage>(
      upgrade,
      { idleTimeoutMs: this.#dependencies.node.settings.stallTimeout, maxPayload: CLIENT_FRAME_BYTES },
      (link) => {
        let session: ClientSession | undefined;
        const receive = async (message: ClientMessage): Promise<void> => {
          const principal = await this.#dependencies.node.authenticator.authenticate(token);
          if (!principal || !link.open) return link.close();
          if (message.type === 'submit') return session!.submit(principal, message.settled, message.submissions);
          if (session || !/^[\w-]{16,64}$/.test(message.session)) throw new Error('the hello message is malformed');
          session = new ClientSession(this.#dependencies, link, message.session, this.#restoredAt);
          this.#replaceSessionLink(message.session, link);
          await session.resume(message.resumeFrom);
        };
        let pendingMessages = Promise.resolve();
        link.onMessage = (message) => {
          pendingMessages = pendingMessages
            .then(() => receive(message))
            .catch((error: unknown) => link.abort(error as Error));
        };
        this.#links.set(link, token);
        void link.closed.then(() => this.#links.delete(link));
      },
    );
  }

  /** Closes all connections, so that clients reconnect to the new leader. */
  disconnect(): void {
    for (const link of this.#links.keys()) link.close();
  }

  /** A client that only waits sends no frame, and would keep receiving results. Those not yet sent are dropped. */
  async #closeUnauthorized(): Promise<void> {
    for (const [link, token] of this.#links)
      if (!(await this.#dependencies.node.authenticator.authenticate(token))) link.abort();
  }

  /**
   * Aborts the session's previous connection, so that its in-flight frames cannot arrive after their retransmission.
   */
  #replaceSessionLink(session: string, link: ClientLink): void {
    this.#bySession.get(session)?.abort();
    this.#bySession.set(session, link);
    void link.closed.then(() => this.#bySession.get(session) === link && this.#bySession.delete(session));
  }
}
