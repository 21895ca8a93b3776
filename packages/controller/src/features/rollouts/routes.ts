import { setTimeout as sleep } from 'node:timers/promises';
import type { CommandRequest, CommandRun } from '@yardmaster/api';
import { isCommand } from '@yardmaster/engine';
import { getMonotonicMs, isPresent, RequestError } from '@yardmaster/protocol';
import type { Member } from '@yardmaster/store';
import { createPage, paginateByName } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import type { Call, Routes } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { loadLatestRestart, toCommandRun } from './views.ts';

const DEFAULT_TIMEOUT_MS = 60_000;
const POLL_INTERVAL_MS = 50;

async function selectMembers(
  { store }: Services,
  { nodes, role, labels = [] }: Pick<CommandRequest, 'nodes' | 'role' | 'labels'>,
): Promise<Member[]> {
  const present = (await store.nodes.list()).filter(isPresent);
  const names = present.map(({ name }) => name);
  const unknown = nodes?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw createNotFoundError('running node', unknown, names);
  const members = present.filter(
    (member) =>
      (nodes?.includes(member.name) ?? true) &&
      (role ?? member.role) === member.role &&
      labels.every((label) => member.labels.includes(label)),
  );
  if (members.length === 0) throw new RequestError(422, 'no running node fits this selection');
  return members;
}

async function awaitCommandRun(call: Call<{ wait?: number }, unknown, never>, id: number): Promise<CommandRun> {
  const { store, leader, response, query } = call;
  const deadline = getMonotonicMs() + (query.wait ?? 0);
  leader.calls.untrack(response);
  for (; ; await sleep(POLL_INTERVAL_MS)) {
    const [rollout] = await store.rollouts.list({ id, kind: 'command' });
    if (!rollout) throw createNotFoundError('run', String(id));
    if (rollout.state === 'running' && getMonotonicMs() < deadline && !response.destroyed) continue;
    if (query.wait) await call.reauthorize();
    return toCommandRun(rollout);
  }
}

export const rolloutRoutes = {
  async 'POST /cluster/restart'(call) {
    const { body, caller } = call;
    const members = await selectMembers(call, body);
    const timeoutMs = body.timeout ?? DEFAULT_TIMEOUT_MS;
    const plan = { command: null, version: 0, args: null, oneByOne: true, timeoutMs, author: caller.actor };
    if ((await call.rolloutCoordinator.startRollout(plan, members)) === undefined)
      throw new RequestError(409, 'a rolling restart is running already');
    await call.audit('cluster.restart', 'cluster', members.map(({ name }) => name).join(', '));
    return (await loadLatestRestart(call.store))!;
  },

  async 'GET /cluster/restart'({ store }) {
    const restart = await loadLatestRestart(store);
    if (!restart) throw new RequestError(404, 'there has been no rolling restart');
    return restart;
  },

  'GET /cluster/commands'({ node, query }) {
    const commands = node.catalog.listDefinitions('module').filter(({ source }) => isCommand(source));
    return paginateByName(
      commands.map(({ name, version }) => ({ name, version })),
      query,
    );
  },

  async 'POST /cluster/commands/:name'(call) {
    const { node, body, caller } = call;
    const command = call.params.name;
    const module = node.catalog.findDefinition('module', command);
    if (!module) throw createNotFoundError('command', command, call.catalog().modules.keys());
    if (!isCommand(module.source))
      throw new RequestError(
        422,
        `the module "${command}" is no command: write "export async function command({ args, node })" in it`,
      );
    const members = await selectMembers(call, body);
    const { args = {}, oneByOne, timeout: timeoutMs = DEFAULT_TIMEOUT_MS } = body;
    await call.audit('cluster.command', command, members.map(({ name }) => name).join(', '));
    const plan = { command, version: module.version, args, oneByOne, timeoutMs, author: caller.actor };
    const run = await awaitCommandRun(call, (await call.rolloutCoordinator.startRollout(plan, members))!);
    call.response.status(run.state === 'running' ? 202 : 200).set('Location', `/api/cluster/runs/${run.id}`);
    return run;
  },

  async 'GET /cluster/runs'({ store, query }) {
    const rollouts = await store.rollouts.list({ kind: 'command', before: query.cursor, limit: query.limit + 1 });
    return createPage(rollouts.map(toCommandRun), query.limit, ({ id }) => id);
  },

  'GET /cluster/runs/:id'(call) {
    if (!/^\d{1,15}$/.test(call.params.id)) throw createNotFoundError('run', call.params.id);
    return awaitCommandRun(call, Number(call.params.id));
  },
} satisfies Partial<Routes>;
