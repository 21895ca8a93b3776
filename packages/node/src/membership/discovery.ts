// A worker multicasts a query with a new nonce, and each controller replies with that nonce and its address. Both
// packets are encrypted with keys derived from the cluster secret, so they cannot be read, forged or replayed for a
// later query. The protocol does not depend on clocks.
import { randomUUID } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '@yardmaster/protocol';
import type { Settings } from '../config/settings.ts';
import type { Keyring } from '../security/keyring.ts';

const QUERY_PURPOSE = 'discovery question';
const ANNOUNCEMENT_PURPOSE = 'discovery announcement';
const DISCOVERY_TIMEOUT_MS = 1000;
const POLL_INTERVAL_MS = 50;
const MAX_ANSWERED_NONCES = 10_000;

type MulticastSettings = Pick<Settings, 'multicastAddress' | 'multicastPort' | 'multicastTtl' | 'multicastInterface'>;

async function joinMulticastGroup(
  group: MulticastSettings,
  keyring: Keyring,
  purpose: string,
  onText: (text: string) => void,
): Promise<Socket> {
  const { multicastAddress, multicastPort, multicastTtl, multicastInterface } = group;
  const socket = createSocket({ type: 'udp4', reuseAddr: true });
  try {
    // Binding to the group address filters out other traffic, but Windows does not allow it.
    await once(socket.bind(multicastPort, process.platform === 'win32' ? undefined : multicastAddress), 'listening');
    socket.addMembership(multicastAddress, multicastInterface);
    if (multicastInterface) socket.setMulticastInterface(multicastInterface);
    socket.setMulticastTTL(multicastTtl);
  } catch (error) {
    socket.close();
    throw new Error(
      `cannot join the multicast group ${multicastAddress}:${multicastPort} (${getErrorMessage(error)}): ` +
        "set YARDMASTER_MULTICAST_INTERFACE to this machine's address on the cluster's network",
      { cause: error },
    );
  }
  return socket
    .on('error', () => {})
    .on('message', (packet) => {
      try {
        onText(keyring.decrypt(purpose, packet.toString()));
      } catch {
        // Ignore packets of another cluster, program or `purpose`.
      }
    });
}

/**
 * Replies to discovery queries with `address`, the controller's message address, until the returned socket is closed.
 */
export async function startDiscoveryResponder(
  group: MulticastSettings,
  keyring: Keyring,
  address: string,
): Promise<Socket> {
  const answered = new Set<string>();
  const socket = await joinMulticastGroup(group, keyring, QUERY_PURPOSE, (nonce) => {
    if (answered.has(nonce)) return;
    if (answered.add(nonce).size > MAX_ANSWERED_NONCES) answered.delete(answered.values().next().value!);
    socket.send(
      keyring.encrypt(ANNOUNCEMENT_PURPOSE, `${nonce} ${address}`),
      group.multicastPort,
      group.multicastAddress,
    );
  });
  return socket;
}

/** Sends one query, and resolves with the message addresses of the controllers that reply. */
export async function discoverControllers(group: MulticastSettings, keyring: Keyring): Promise<string[]> {
  const nonce = randomUUID();
  const addresses = new Set<string>();
  const socket = await joinMulticastGroup(group, keyring, ANNOUNCEMENT_PURPOSE, (text) => {
    if (text.startsWith(`${nonce} `)) addresses.add(text.slice(nonce.length + 1));
  });
  socket.send(keyring.encrypt(QUERY_PURPOSE, nonce), group.multicastPort, group.multicastAddress);
  for (let elapsedMs = 0; addresses.size === 0 && elapsedMs < DISCOVERY_TIMEOUT_MS; elapsedMs += POLL_INTERVAL_MS)
    await sleep(POLL_INTERVAL_MS);
  socket.close();
  return [...addresses];
}
