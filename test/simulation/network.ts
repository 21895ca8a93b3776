// A fake of TCP, TLS and WebSocket. As in TCP, a connection preserves order and loses messages only when it breaks.
import { EventEmitter } from 'node:events';
import { Server, Socket as RealSocket } from 'node:net';
import { Duplex } from 'node:stream';
import { unpack } from '@yardmaster/protocol';
import { MessageSocket } from '../../packages/protocol/src/transport/message-socket.ts';
import { formatForTrace, simulator, type ProcessInstance } from './simulator.ts';

export * from '../../packages/protocol/src/transport/cluster-transport.ts?real';

const RETRANSMIT_MS = 200;

const listeners = new Map<number, { server: Server; instance: ProcessInstance }>();
const blockedRoutes = new Set<{ from: string; to: string }>();

export function resetNetwork() {
  listeners.clear();
  blockedRoutes.clear();
}

/** Drops traffic from `from` to `to` until the returned function is called. */
export function blockTraffic(from: string, to: string) {
  const rule = { from, to };
  blockedRoutes.add(rule);
  return () => void blockedRoutes.delete(rule);
}

export function isBlocked(from: string, to: string) {
  for (const rule of blockedRoutes) if (rule.from === from && rule.to === to) return true;
  return false;
}

Object.assign(Server.prototype, {
  listen(this: Server, { port }: { port: number }) {
    const instance = simulator.current;
    const free = () => listeners.get(port)?.server === this && listeners.delete(port);
    listeners.set(port, { server: this, instance });
    instance.exitHandlers.add((silently) => silently || free());
    // An HTTP server would start a real timer.
    this.removeAllListeners('listening');
    simulator.schedule(0, instance, () => this.emit('listening'));
    return Object.assign(this, { address: () => ({ port }), close: free });
  },
});

RealSocket.prototype.connect = () => {
  const error = new Error('the product opened a real connection, which needs a fake');
  simulator.fail(error);
  throw error;
};

/** Returns the result of connecting to `port`. The kernel accepts connections for a frozen process. */
export function findListener(port: number) {
  const listener = listeners.get(port);
  if (!listener) return 'refused';
  const [localName, remoteName] = [simulator.current.name, listener.instance.name];
  return listener.instance.isDead || isBlocked(localName, remoteName) || isBlocked(remoteName, localName)
    ? 'silence'
    : listener;
}

class Socket extends EventEmitter {
  peer!: Socket;
  isPaused = false;
  bufferedAmount = 0;
  #arriving: [event: string, data?: Buffer][] = [];
  #isOpen = true;
  #onEnd = (silently: boolean) => void (silently || this.terminate());
  readonly instance: ProcessInstance;

  constructor(instance: ProcessInstance) {
    super();
    this.instance = instance;
    instance.exitHandlers.add(this.#onEnd);
    this.on('ping', () => this.#transmit('pong'));
    this.once('close', () => ((this.#isOpen = false), instance.exitHandlers.delete(this.#onEnd)));
  }

  send(data: Uint8Array) {
    if (!simulator.shouldInjectError() || simulator.random.chance(0.7))
      return this.#transmit('message', Buffer.from(data));
    simulator.trace('a connection breaks');
    this.terminate();
  }

  accept = () => this.#transmit('open');
  ping = () => this.#transmit('ping');
  pause = () => void (this.isPaused = true);
  resume = () => void (this.isPaused = false);

  close() {
    this.#transmit('close');
    this.#isOpen = false;
    simulator.schedule(simulator.sampleLatency(), this.instance, () => this.emit('close'));
  }

  terminate() {
    if (!this.peer) return void this.emit('close');
    if (this.#isOpen) this.peer.#arriving.splice(simulator.random.between(0, this.peer.#arriving.length + 1));
    this.close();
  }

  #transmit(event: string, data?: Buffer) {
    if (!this.#isOpen) return;
    const { peer } = this;
    peer.#arriving.push([event, data]);
    simulator.schedule(simulator.sampleLatency(), peer.instance, peer.#receive);
  }

  #receive = () => {
    if (!this.#isOpen || this.#arriving.length === 0) return;
    if (this.isPaused || isBlocked(this.peer.instance.name, this.instance.name))
      return simulator.schedule(RETRANSMIT_MS, this.instance, this.#receive);
    const [event, data] = this.#arriving.shift()!;
    if (data && simulator.isTracing)
      simulator.trace(`from ${this.peer.instance.name}: ${formatForTrace(unpack(data))}`);
    this.emit(event, data);
  };
}

export const createTransportServer = () => new Server();

export function acceptMessageSocket(
  { socket }: { socket: never },
  { idleTimeoutMs }: IdleTimeoutOptions,
  onLink: (link: unknown) => void,
) {
  onLink(new MessageSocket(socket, idleTimeoutMs));
}

type IdleTimeoutOptions = { idleTimeoutMs: number };

export function connectTransport(address: string, { idleTimeoutMs }: IdleTimeoutOptions, signal?: AbortSignal) {
  const clientSocket = new Socket(simulator.current);
  const listener = findListener(Number(address.split(':')[1]));
  return new Promise((resolve, reject) => {
    let state = 'dialing';
    const failConnection = () => {
      if (state !== 'dialing') return;
      state = 'failed';
      clientSocket.terminate();
      reject(new Error(`cannot reach ${address}`));
    };
    signal?.addEventListener('abort', failConnection);
    simulator.schedule(listener === 'refused' ? 1 : idleTimeoutMs, clientSocket.instance, failConnection);
    if (typeof listener === 'string') return;
    simulator.schedule(simulator.sampleLatency(), listener.instance, () => {
      if (state !== 'dialing') return;
      if (listener.server.listenerCount('upgrade') === 0)
        return simulator.schedule(1, clientSocket.instance, failConnection);
      clientSocket.peer = Object.assign(new Socket(listener.instance), { peer: clientSocket });
      clientSocket.once(
        'open',
        () =>
          state === 'dialing' && ((state = 'open'), resolve(new MessageSocket(clientSocket as never, idleTimeoutMs))),
      );
      clientSocket.peer.accept();
      listener.server.emit(
        'upgrade',
        { url: '/', headers: {}, socket: clientSocket.peer },
        clientSocket.peer,
        Buffer.alloc(0),
      );
    });
  });
}

export interface SimulatedRequest {
  method?: string;
  path: string;
  body?: string;
  headers?: Record<string, string>;
  /** Called synchronously when the node writes the status line. */
  onAnswer?: (status: number) => void;
}

/** Sends one HTTP request to a node's real server. The status is 0 if there is no response. */
export function sendRequest(port: number, { method = 'POST', path, body = '', headers, onAnswer }: SimulatedRequest) {
  return new Promise<{ status: number; text: string }>((resolve) => {
    const caller = simulator.current;
    const listener = findListener(port);
    simulator.schedule(listener === 'refused' ? 1 : 5000, caller, () => resolve({ status: 0, text: '' }));
    if (typeof listener === 'string') return;
    let answer = '';
    const getStatus = () => Number(answer.slice(9, 12));
    const socket = new Duplex({
      read() {},
      write(chunk, _encoding, done) {
        const isFirst = answer === '';
        answer += String(chunk);
        if (isFirst) onAnswer?.(getStatus());
        done();
      },
      final() {
        if (!simulator.shouldInjectError())
          simulator.schedule(simulator.sampleLatency(), caller, () => resolve({ status: getStatus(), text: answer }));
      },
    });
    const fields = Object.entries({ ...headers, host: 'yard', 'content-length': Buffer.byteLength(body) });
    simulator.schedule(simulator.sampleLatency(), listener.instance, () => {
      listener.server.emit('connection', socket);
      socket.push(
        `${method} ${path} HTTP/1.0\r\n${fields.map((field) => `${field.join(': ')}\r\n`).join('')}\r\n${body}`,
      );
    });
  });
}
