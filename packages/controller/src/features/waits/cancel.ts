import { cancelWait } from './tasks.ts';
import type { Call } from '../../http/route.ts';
import { assertTaskAccess, requireWait } from './views.ts';

/** Cancels the task or wait that a call's path names, if the caller may. */
export async function cancelRequestedWait(call: Call<unknown, unknown, 'id'>, kind: 'task' | 'wait'): Promise<void> {
  const wait = await requireWait(call, call.params.id, kind);
  assertTaskAccess(wait, call.caller);
  await cancelWait(call.leader, wait.id, call.caller.actor);
  await call.audit(`${kind}.cancel`, wait.id);
}
