import type { Node } from '@yardmaster/node';
import type { GroupCommitter } from '@yardmaster/store';

/**
 * A service that lives for one leader epoch. `Leader` calls each method on all services, in the order of its list.
 * A constructor must start nothing. `resign` and `stop` are also called if `start` failed or was never called.
 */
export interface LeaderService {
  /**
   * Loads state and starts background work, which must end once `signal` aborts. The leader serves no request until
   * all services have started, and a rejection ends the epoch.
   */
  start?(signal: AbortSignal): Promise<void> | void;
  /** Called at most every 500 ms. A rejection skips the remaining services until the next run. */
  runMaintenance?(): Promise<void> | void;
  /** This node has loaded a new revision of the definitions. */
  onCatalogChange?(): void;
  /** Stops creating work. Commits still succeed, and a handover awaits the result. Must be idempotent. */
  resign?(): Promise<void> | void;
  /** Releases resources. By now `resign` has been called, `signal` has aborted, and new commits fail. */
  stop?(): void;
}

/** The dependencies of an operation that reads from the store and writes a commit. */
export interface CommitDependencies {
  node: Node;
  committer: GroupCommitter;
}
