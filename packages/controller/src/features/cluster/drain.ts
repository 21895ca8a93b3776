import { setTimeout as sleep } from 'node:timers/promises';
import type { Member } from '@yardmaster/store';
import type { Leader } from '../../leader.ts';

/** Resolves with the node once it is assigned no more jobs, or with `undefined` if the name is unknown. */
export async function setDrain(
  leader: Leader,
  name: string,
  drain: boolean,
  author: string,
): Promise<Member | undefined> {
  const { store, membership } = leader.node;
  if (!(await store.nodes.setDrain(leader.writer, name, drain))) return undefined;
  const workerState = leader.scheduler.workers.get(name);
  if (drain && workerState?.availability === 'active') workerState.availability = 'finishing';
  leader.node.recordEvent(drain ? 'drain' : 'resume', `${author} asked ${name} to ${drain ? 'drain' : 'resume'}`, name);
  leader.broadcastRefresh();
  await membership.heartbeatNow();
  // Waits briefly for the state change. An unreachable node cannot apply it.
  for (let attempt = 0; ; attempt++) {
    const member = await store.nodes.find('name', name);
    if (attempt === 50 || member?.state !== (drain ? 'active' : 'drained')) return member;
    await sleep(10);
  }
}
