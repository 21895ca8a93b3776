import type { Node } from '@yardmaster/node';
import type { HttpHandlers } from './gateway.ts';
import type { Leadership } from '../election/leadership.ts';
import { addClusterMetrics } from '../features/cluster/metrics.ts';
import { createControlCenterRouter } from './control-center.ts';
import { createApp } from './express-app.ts';
import { IdentityProvider } from '../features/access/identity-provider.ts';
import { createRouter } from './router.ts';
import { routes } from './routes.ts';
import type { Services } from './services.ts';

export function createHttpHandlers(node: Node, leadership: Leadership): HttpHandlers {
  const { store } = node;
  let latest: Services | undefined;
  addClusterMetrics(node, () => (leadership.leader ? latest : undefined));
  return {
    pages: createApp().use(createControlCenterRouter()),
    createApi(leader) {
      const { now } = node.membership;
      const { authoring, sampler, rolloutCoordinator, bulk, scheduler } = leader;
      latest = {
        node,
        store,
        leader,
        authoring,
        sampler,
        provider: node.settings.oidcIssuer ? new IdentityProvider(node.settings) : undefined,
        now,
        rolloutCoordinator,
        bulk,
        scheduler,
        catalog: () => node.catalog.current,
      };
      return createApp().use('/api', createRouter(routes, latest));
    },
  };
}
