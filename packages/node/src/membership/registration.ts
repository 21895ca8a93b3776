import { setTimeout as sleep } from 'node:timers/promises';
import { isPresent } from '@yardmaster/protocol';
import type { Member, NodeIdentity, Store } from '@yardmaster/store';
import { isConnectionRefused } from './probe.ts';

const POLL_INTERVAL_MS = 100;

/** This node is not allowed to join the cluster. Retrying does not help. */
export class RegistrationError extends Error {
  override name = 'RegistrationError';
}

/**
 * Checks whether `other` is alive: by probing its port if that is conclusive, otherwise by waiting for its next
 * heartbeat.
 */
async function isAlive(store: Store, other: Member, self: NodeIdentity): Promise<boolean> {
  if (!isPresent(other)) return false;
  // `other` is dead if this process has bound its port, or if that port refuses connections.
  if (other.machine === self.machine && (other.url === self.url || (await isConnectionRefused(other)))) return false;
  while ((await store.nodes.readDatabaseTime()) < other.expiresAt) {
    await sleep(POLL_INTERVAL_MS);
    const latest = await store.nodes.find('incarnation', other.incarnation);
    if (!latest || !isPresent(latest)) return false;
    if (latest.heartbeatAt !== other.heartbeatAt) return true;
  }
  return false;
}

/**
 * Registers `self` under its name with a lease of `leaseMs`. Throws `RegistrationError` if a live node conflicts with
 * it.
 */
export async function registerNode(store: Store, self: NodeIdentity, leaseMs: number): Promise<void> {
  for (;;) {
    const members = await store.nodes.list();
    const predecessor = members.find(({ name }) => name === self.name);
    // The previous attempt committed, but its response was lost.
    if (predecessor?.incarnation === self.incarnation && isPresent(predecessor)) return;
    if (predecessor && (await isAlive(store, predecessor, self))) {
      throw new RegistrationError(
        `a node named "${self.name}" is already running at ${predecessor.url}: give this one another YARDMASTER_NAME`,
      );
    }
    for (const other of store.database.dialect === 'sqlite' ? members : []) {
      if (other.machine === self.machine || !(await isAlive(store, other, self))) continue;
      throw new RegistrationError(
        `this SQLite database is in use on the machine "${other.machine}", and SQLite serves one machine only: ` +
          'for several, set YARDMASTER_DATABASE to a PostgreSQL URL',
      );
    }
    if (await store.nodes.join(self, leaseMs, predecessor)) return;
  }
}
