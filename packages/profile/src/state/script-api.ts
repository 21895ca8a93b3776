import { parseJson } from '@yardmaster/formats';
import { getErrorMessage, type SharedState, type StateChange, type StateResult } from '@yardmaster/protocol';
import ms from 'ms';
import { DependencyUnavailableError } from '../library.ts';
import { fromScriptValue, toScriptValue } from '../scripts/marshalling.ts';
import { isFields, isNumber } from '../values/types.ts';
import { validateStateKey, serializeStateValue } from './changes.ts';

const MAX_TTL_MS = 3650 * 86_400_000;

function parseTtl(options: unknown): number | undefined {
  if (options === undefined) return undefined;
  const ttl = isFields(options) && Object.keys(options).length === 1 ? options.ttl : undefined;
  const ttlMs = typeof ttl === 'string' && /[a-z]$/.test(ttl) ? ms(ttl as ms.StringValue) : NaN;
  if (ttlMs >= 1 && ttlMs <= MAX_TTL_MS) return Math.round(ttlMs);
  throw new TypeError("write the options as { ttl: '10m' }, with a duration of at most 3650d");
}

function throwUnavailable(error: unknown): never {
  throw new DependencyUnavailableError(`the shared state cannot be reached: ${getErrorMessage(error)}`);
}

const serializeValue = (value: unknown): string | null => serializeStateValue(fromScriptValue(value));
const deserializeValue = (text: string | null): unknown => (text === null ? null : toScriptValue(parseJson(text)));

/** Creates the `state` object of scripts. */
export function createScriptStateApi(shared: SharedState): object {
  const changeState = (key: unknown, request: StateChange): Promise<StateResult> =>
    shared.changeState(validateStateKey(key), request).catch(throwUnavailable);
  return {
    get: async (key: unknown) =>
      deserializeValue(await shared.readState(validateStateKey(key)).catch(throwUnavailable)),
    async set(key: unknown, value: unknown, options?: unknown) {
      await changeState(key, { action: 'set', value: serializeValue(value), ttlMs: parseTtl(options) });
    },
    async delete(key: unknown) {
      await changeState(key, { action: 'set', value: null });
    },
    async compareAndSet(key: unknown, expected: unknown, value: unknown, options?: unknown) {
      const request = { value: serializeValue(value), expected: serializeValue(expected), ttlMs: parseTtl(options) };
      return (await changeState(key, { action: 'set', ...request })).applied;
    },
    async increment(key: unknown, by: unknown = 1, options?: unknown) {
      if (!isNumber(fromScriptValue(by)))
        throw new TypeError('state.increment adds a number; convert text with number()');
      const { applied, entry } = await changeState(key, {
        action: 'increment',
        by: serializeValue(by)!,
        ttlMs: parseTtl(options),
      });
      if (!applied) throw new TypeError(`the key ${JSON.stringify(key)} holds no number to add to`);
      return deserializeValue(entry!.value);
    },
  };
}
