import { parseJson, setField, stringifyJson } from '@yardmaster/formats';
import type { SharedState, StateChange, StateResult, StateValue } from '@yardmaster/protocol';
import { add } from '../values/arithmetic.ts';
import { type Fields, isFields, isNumber } from '../values/types.ts';

const MAX_KEY_LENGTH = 500;
const MAX_VALUE_BYTES = 64 * 1024;

/** Returns `key` if it is valid in both SQLite and PostgreSQL; throws otherwise. */
export function validateStateKey(key: unknown): string {
  if (typeof key === 'string' && key.length <= MAX_KEY_LENGTH && /^[^\p{Cc}\p{Cs}]+$/u.test(key)) return key;
  throw new TypeError(`a key is text of 1 to ${MAX_KEY_LENGTH} characters, with no control characters`);
}

/** Serializes `value` to the canonical JSON that is stored and compared. `null` means no value. */
export function serializeStateValue(value: unknown): string | null {
  if (value === null) return null;
  const text = stringifyJson(sortKeys(value));
  if (Buffer.byteLength(text) > MAX_VALUE_BYTES) throw new RangeError('a value may have at most 64 KB as JSON');
  return text;
}

export function normalizeStateJson(json: string): string | null {
  return serializeStateValue(parseJson(json));
}

function sortKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (!isFields(value)) return value;
  const copy: Fields = {};
  for (const key of Object.keys(value).sort()) setField(copy, key, sortKeys(value[key]));
  return copy;
}

export function filterExpired(entry: StateValue | null | undefined, now: number): StateValue | null {
  return entry && (entry.expiresAt ?? Infinity) > now ? entry : null;
}

/**
 * Applies `change` to the `stored` entry at time `now`. An increment keeps the original expiry, so a counter covers a
 * fixed window.
 */
export function applyChange(stored: StateValue | null | undefined, change: StateChange, now: number): StateResult {
  const entry = filterExpired(stored, now);
  const expiresAt = change.ttlMs === undefined ? null : now + change.ttlMs;
  if (change.action === 'set') {
    if (change.expected !== undefined && change.expected !== (entry?.value ?? null)) return { applied: false, entry };
    return { applied: true, entry: change.value === null ? null : { value: change.value, expiresAt } };
  }
  const count = entry ? parseJson(entry.value) : 0;
  if (!isNumber(count)) return { applied: false, entry };
  const value = stringifyJson(add(count, parseJson(change.by)));
  return { applied: true, entry: { value, expiresAt: entry ? entry.expiresAt : expiresAt } };
}

/** An in-memory `SharedState` with the initial `values`, for one run without a cluster. */
export function createLocalState(values: Fields = {}): SharedState {
  const entries = new Map<string, StateValue | null>();
  for (const [key, initialValue] of Object.entries(values)) {
    const value = serializeStateValue(initialValue);
    if (value !== null) entries.set(key, { value, expiresAt: null });
  }
  return {
    readState: async (key) => filterExpired(entries.get(key), Date.now())?.value ?? null,
    async changeState(key, change) {
      const result = applyChange(entries.get(key), change, Date.now());
      entries.set(key, result.entry);
      return result;
    },
  };
}
