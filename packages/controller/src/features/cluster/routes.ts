import type { NodeView } from '@yardmaster/api';
import { isPresent, RequestError } from '@yardmaster/protocol';
import { createPage, paginateByName } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import { canViewData, expandRoutes, type Routes } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';
import { publishRevision } from '../definitions/revisions.ts';
import { countJobsByProfile, sumJobCounts } from '../jobs/lookup.ts';
import { loadLatestRestart } from '../rollouts/views.ts';
import { setDrain } from './drain.ts';
import { getOverview, listNodeViews } from './overview.ts';
import { readSeries } from './series.ts';

async function requireNode(services: Services, name: string): Promise<NodeView> {
  const nodes = await listNodeViews(services);
  const node = nodes.find((one) => one.name === name);
  if (node) return node;
  throw createNotFoundError(
    'node',
    name,
    nodes.map((one) => one.name),
  );
}

const RESTART_HINT = 'with the new secret as YARDMASTER_SECRET and the one in force as YARDMASTER_OLD_SECRET';

export const clusterRoutes = {
  'GET /stats': async (call) => ({ jobs: sumJobCounts(await countJobsByProfile(call), call.query.profile) }),

  'GET /overview': (call) => getOverview(call, canViewData(call.caller)),

  'GET /series': ({ store, query, now }) => readSeries(store, query.range, now()),

  'GET /cluster': async (call) => ({
    leader: call.node.name,
    epoch: call.leader.epoch,
    nodes: await listNodeViews(call),
    restart: await loadLatestRestart(call.store),
  }),

  'GET /nodes': async (call) => paginateByName(await listNodeViews(call), call.query),

  'GET /nodes/:name': (call) => requireNode(call, call.params.name),

  ...expandRoutes(['drain', 'resume'], (action) => ({
    async 'POST /nodes/:name/{action}'(call) {
      const { name } = await requireNode(call, call.params.name);
      // First, since a drained leader hands over, and may be fenced afterwards.
      await call.audit(`node.${action}`, name);
      await setDrain(call.leader, name, action === 'drain', call.caller.actor);
      return requireNode(call, name);
    },
  })),

  async 'GET /events'({ store, query }) {
    const events = await store.events.list(query.limit + 1, query.cursor);
    const views = events.map((event) => ({ ...event, at: toIsoString(event.at) }));
    return createPage(views, query.limit, ({ id }) => id);
  },

  async 'POST /cluster/rotate-secret'({ node, store, leader, now, audit }) {
    const { keyring } = node;
    const { keyCheckValue, nextKeyCheckValue } = keyring;
    if (!nextKeyCheckValue)
      throw new RequestError(409, `the leader has no new secret: start each node again ${RESTART_HINT}`);
    const rotation = keyring.prepareRotation(now());
    const holders = await store.clusterSecret.listNodesWithSecret(nextKeyCheckValue);
    const nodesWithoutSecret = (await store.nodes.list()).filter(
      (one) => isPresent(one) && !holders.includes(one.name),
    );
    if (nodesWithoutSecret.length > 0) {
      const names = nodesWithoutSecret.map(({ name }) => name).join(', ');
      throw new RequestError(409, `the leader's new secret is missing on ${names}: start each again ${RESTART_HINT}`);
    }
    const revision = await store.clusterSecret.rotate(leader.writer, keyCheckValue, rotation);
    await audit('cluster.rotate', 'secret');
    node.recordEvent('secret', 'the cluster secret has been rotated');
    await publishRevision(leader, revision);
  },
} satisfies Partial<Routes>;
