import { setTimeout as sleep } from 'node:timers/promises';
import { getKindSpec, getMonotonicMs, RequestError } from '@yardmaster/protocol';
import type { ChangeAudit, ChangeResult, DefinitionChange } from '@yardmaster/store';
import type { Leader } from '../../leader.ts';

const MAX_POLL_INTERVAL_MS = 250;

/**
 * Applies the changes atomically, and resolves once they are live. Secrets are encrypted here. `validate` throws to reject them,
 * and no other change comes between it and the commit.
 */
export async function changeDefinitions(
  leader: Leader,
  author: string,
  changes: DefinitionChange[],
  validate: () => Promise<void>,
  audit?: ChangeAudit,
): Promise<ChangeResult[]> {
  const { store, keyring, catalog } = leader.node;
  const encrypted = changes.map((change) =>
    getKindSpec(change.kind).isSecret && change.action === 'save'
      ? { ...change, source: keyring.encrypt('secret', change.source) }
      : change,
  );
  const { revision, results } = await leader.definitionMutex.runExclusive(async () => {
    await validate();
    const committed = await store.definitions.change(leader.writer, author, encrypted, audit);
    await catalog.syncToRevision(committed.revision);
    return committed;
  });
  await publishRevision(leader, revision);
  await leader.alertEvaluator.applyCatalog();
  return results;
}

/** Resolves once every node has loaded this revision, or has no lease and so starts nothing. */
export async function publishRevision(leader: Leader, revision: number): Promise<void> {
  const { store, catalog } = leader.node;
  leader.broadcastRefresh(revision);
  await catalog.syncToRevision(revision);
  const deadline = getMonotonicMs() + leader.node.leaseMs * 10;
  for (
    let delayMs = 2;
    (await store.nodes.countOutdated(revision)) > 0;
    delayMs = Math.min(delayMs * 1.5, MAX_POLL_INTERVAL_MS)
  ) {
    if (getMonotonicMs() > deadline)
      throw new RequestError(503, 'the change is saved, but a node fails to load it; it starts no job until it has');
    await sleep(delayMs);
  }
}
