import type { AuthoringThread, Catalog } from '@yardmaster/engine';
import type { Node } from '@yardmaster/node';
import type { Store } from '@yardmaster/store';
import type { Leader } from '../leader.ts';
import type { RolloutCoordinator } from '../features/rollouts/rollout-coordinator.ts';
import type { Sampler } from '../features/cluster/series.ts';
import type { IdentityProvider } from '../features/access/identity-provider.ts';
import type { BulkActions } from '../features/bulk/bulk-actions.ts';

/** The dependencies of the API during one leader epoch. */
export interface Services {
  /** Absent unless single sign-on is set up. */
  provider: IdentityProvider | undefined;
  node: Node;
  store: Store;
  leader: Leader;
  scheduler: Leader['scheduler'];
  authoring: AuthoringThread;
  bulk: BulkActions;
  rolloutCoordinator: RolloutCoordinator;
  sampler: Sampler;
  catalog: () => Catalog;
  /** The database's clock. */
  now: () => number;
}
