/** A shared state value is JSON text with sorted keys, so equal values compare equal and numbers stay exact. */
export interface StateValue {
  value: string;
  expiresAt: number | null;
}

export type StateChange = { ttlMs?: number | undefined } & (
  | {
      action: 'set';
      /** `null` removes the key. */
      value: string | null;
      /** Compare-and-set: the required current value. `null` requires that the key is absent. */
      expected?: string | null | undefined;
    }
  | { action: 'increment'; by: string }
);

export interface StateResult {
  /** False if the value differed from `expected`, or an increment found a non-numeric value. */
  applied: boolean;
  /** The key's value after the operation. */
  entry: StateValue | null;
}

/** The shared state's interface for scripts. */
export interface SharedState {
  readState(key: string): Promise<string | null>;
  changeState(key: string, change: StateChange): Promise<StateResult>;
}
