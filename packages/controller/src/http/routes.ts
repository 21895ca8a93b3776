import { accessRoutes } from '../features/access/routes.ts';
import { sessionRoutes } from '../features/access/session-routes.ts';
import { singleSignOnRoutes } from '../features/access/single-sign-on-routes.ts';
import { alertRoutes } from '../features/alerts/routes.ts';
import { blockingRoutes } from '../features/blocking/routes.ts';
import { bulkRoutes } from '../features/bulk/routes.ts';
import { clusterRoutes } from '../features/cluster/routes.ts';
import { counterRoutes } from '../features/counters/routes.ts';
import { authoringRoutes } from '../features/definitions/authoring-routes.ts';
import { definitionRoutes } from '../features/definitions/routes.ts';
import { versionRoutes } from '../features/definitions/version-routes.ts';
import { inputRoutingRoutes } from '../features/input-routing/routes.ts';
import { payloadRoutes } from '../features/jobs/payload-routes.ts';
import { jobRoutes } from '../features/jobs/routes.ts';
import { submitRoutes } from '../features/jobs/submit-routes.ts';
import { orderingRoutes } from '../features/ordering/routes.ts';
import { retentionRoutes } from '../features/retention/routes.ts';
import { rolloutRoutes } from '../features/rollouts/routes.ts';
import { stateRoutes } from '../features/state/routes.ts';
import { waitRoutes } from '../features/waits/routes.ts';
import { taskRoutes } from '../features/waits/task-routes.ts';
import { createOpenApiDocument } from './openapi.ts';
import type { Routes } from './route.ts';

let document: Record<string, unknown> | undefined;

/** The handlers of all features. An operation without a handler is a type error. */
export const routes: Routes = {
  ...accessRoutes,
  ...alertRoutes,
  ...authoringRoutes,
  ...blockingRoutes,
  ...bulkRoutes,
  ...clusterRoutes,
  ...counterRoutes,
  ...definitionRoutes,
  ...inputRoutingRoutes,
  ...jobRoutes,
  ...orderingRoutes,
  ...payloadRoutes,
  ...retentionRoutes,
  ...rolloutRoutes,
  ...sessionRoutes,
  ...singleSignOnRoutes,
  ...stateRoutes,
  ...submitRoutes,
  ...taskRoutes,
  ...versionRoutes,
  ...waitRoutes,
  'GET /openapi.json': ({ node }) => (document ??= createOpenApiDocument(node.version)),
};
