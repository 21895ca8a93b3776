import { getRootId, type EndStatus } from '@yardmaster/protocol';
import type { Value } from '../database/batch.ts';
import type { ScopeTable } from './tables.ts';

/** A job or a wait, with the scopes that it counts in, the outermost first. */
export interface ScopeMember {
  id: string;
  scopes: string[] | undefined;
}

/** One commit's changes to scope counts, which alone determine when a scope is complete. */
export class ScopeCounts {
  #counts = new Map<string, ScopeTable>();

  /** Counts a member as open, or with `from` as open again. */
  enter({ id, scopes = [] }: ScopeMember, from?: EndStatus): void {
    for (const scope of scopes) {
      const counts = this.getCounts(getRootId(id), scope);
      counts.open++;
      if (from) counts[from]--;
    }
  }

  /** `status` is omitted for a wait that has a successor job. */
  leave({ id, scopes = [] }: ScopeMember, status?: EndStatus): void {
    for (const scope of scopes) {
      const counts = this.getCounts(getRootId(id), scope);
      counts.open--;
      if (status) counts[status]++;
    }
  }

  /** Also marks the scope as changed, so that the leader processes it if it has no open members. */
  getCounts(root: number, id: string): ScopeTable {
    let counts = this.#counts.get(id);
    if (!counts)
      this.#counts.set(id, (counts = { root, id, open: 0, succeeded: 0, failed: 0, cancelled: 0, changes: 1 }));
    return counts;
  }

  /** Whether this commit may leave a scope with nothing open. */
  get canCompleteScope(): boolean {
    for (const { open, changes } of this.#counts.values()) if (open <= 0 && changes > 0) return true;
    return false;
  }

  /** Sorted, so that two writers lock the rows that they share in the same order. */
  values(): Value[] {
    return [...this.#counts.keys()].sort().flatMap((id) => Object.values(this.#counts.get(id)!) as Value[]);
  }
}

/** Returns the `seq` of the job whose ordering key waits for the scope `id`, or `undefined` for a fan-in's scope. */
export function getScopeOwner(id: string): number | undefined {
  return id.includes('.') ? undefined : Number(id);
}
