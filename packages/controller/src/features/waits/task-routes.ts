import type { TaskView } from '@yardmaster/api';
import { toDisplayJson, validateJsonBody } from '@yardmaster/engine';
import { getRootId, RequestError, type TaskCondition } from '@yardmaster/protocol';
import type { Wait } from '@yardmaster/store';
import { createPage } from '../../http/paging.ts';
import type { Call, Routes } from '../../http/route.ts';
import { cancelRequestedWait } from './cancel.ts';
import { assignTask, completeTask } from './tasks.ts';
import { assertTaskAccess, requireWait, toTaskSummary } from './views.ts';

async function loadTaskView(call: Call, id: string): Promise<TaskView> {
  const task = await requireWait(call, id, 'task');
  const { description = null, form = null } = task.terms as TaskCondition;
  const { data, result } = (await call.store.waits.readContents([task.n])).get(task.n)!;
  const summary = toTaskSummary(task, call.caller, call.now());
  return { ...summary, description, form, input: toDisplayJson(data), result: result && toDisplayJson(result) };
}

export const taskRoutes = {
  async 'GET /tasks'({ store, caller, now, query: { limit, root, overdue, ...filter } }) {
    const extraFilters = { root: root === undefined ? root : getRootId(root), dueBefore: overdue && now() };
    const tasks = await store.waits.list({ ...filter, ...extraFilters, kind: 'task' }, limit + 1);
    const { items, next } = createPage(tasks, limit, ({ n }) => n);
    return { items: items.map((task) => toTaskSummary(task, caller, now())), next };
  },

  'GET /tasks/:id': (call) => loadTaskView(call, call.params.id),

  async 'POST /tasks/:id/complete'(call) {
    const { id } = await requireWait(call, call.params.id, 'task');
    await completeTask(call.leader, id, call.caller.actor, (task: Wait) => {
      assertTaskAccess(task, call.caller);
      return validateJsonBody(call.body, (task.terms as TaskCondition).form);
    });
    await call.audit('task.complete', id);
    return loadTaskView(call, id);
  },

  async 'POST /tasks/:id/assign'(call) {
    const { assignee } = call.body;
    const { id, role } = await requireWait(call, call.params.id, 'task');
    if (assignee !== null) {
      const user = (await call.store.users.list()).find(({ name }) => name === assignee);
      if (user?.role !== 'admin' && user?.role !== role)
        throw new RequestError(422, `there is no user "${assignee}" who may complete a task for an ${role}`);
    }
    await assignTask(call.leader, id, assignee, (task) => assertTaskAccess(task, call.caller));
    await call.audit('task.assign', id, assignee ?? undefined);
    return loadTaskView(call, id);
  },

  async 'POST /tasks/:id/cancel'(call) {
    await cancelRequestedWait(call, 'task');
    return loadTaskView(call, call.params.id);
  },
} satisfies Partial<Routes>;
