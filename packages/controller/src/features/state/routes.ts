import type { StateView } from '@yardmaster/api';
import { applyChange, filterExpired, normalizeStateJson, validateStateKey } from '@yardmaster/engine';
import { getErrorMessage, RequestError, type StateChange, type StateValue } from '@yardmaster/protocol';
import { createPage } from '../../http/paging.ts';
import { getExpectedVersion, type Call, type Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';

function toStateView(key: string, { value, expiresAt }: StateValue, changedAt: number, revision: number): StateView {
  return { key, json: value, revision, changedAt: toIsoString(changedAt), expiresAt: toIsoString(expiresAt) };
}

function parseOrReject<T>(label: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new RequestError(400, `${label}: ${getErrorMessage(error)}`);
  }
}

/** Resolves once no worker can serve the previous value. */
async function changeState(
  call: Call<unknown, unknown, 'key'>,
  action: string,
  requestedChange: StateChange,
): Promise<StateView | null> {
  const { store, leader } = call;
  const key = parseOrReject('the key', () => validateStateKey(call.params.key));
  const expectedRevision = getExpectedVersion(call.request);
  const { applied, entry, revision } = await store.state.change(leader.writer, key, (stored, now, keyRevision) => {
    const currentRevision = filterExpired(stored, now) ? keyRevision : 0;
    if (currentRevision === (expectedRevision ?? currentRevision)) return applyChange(stored, requestedChange, now);
    throw new RequestError(412, `the key ${JSON.stringify(key)} has changed in the meantime; read it again`);
  });
  if (!applied && requestedChange.action === 'set')
    throw new RequestError(412, 'the key does not hold the expected value');
  if (!applied) throw new RequestError(409, 'the key holds no number to add to');
  await Promise.all([leader.stateRelay.broadcastChange(revision), call.audit(`state.${action}`, key)]);
  return entry && toStateView(key, entry, call.now(), revision);
}

export const stateRoutes = {
  async 'GET /state'({ store, query: { prefix = '', cursor = '', limit } }) {
    const rows = await store.state.list(prefix, cursor, limit + 1);
    const views = rows.flatMap(({ key, entry, changedAt, revision }) =>
      entry ? toStateView(key, entry, changedAt, revision) : [],
    );
    return createPage(views, limit, ({ key }) => key);
  },

  async 'GET /state/:key'({ store, params: { key }, now, response }) {
    const row = await store.state.find(key);
    const entry = filterExpired(row?.entry, now());
    if (!entry) throw new RequestError(404, `the shared state has no key ${JSON.stringify(key.slice(0, 100))}`);
    response.set('ETag', `"${row!.revision}"`);
    return toStateView(key, entry, row!.changedAt, row!.revision);
  },

  async 'PUT /state/:key'(call) {
    const { ttl: ttlMs, expected: expectedJson } = call.query;
    const value = parseOrReject('the value', () => normalizeStateJson(call.body));
    if (value === null) throw new RequestError(400, 'null is no value; delete the key instead');
    // The router drops empty values, which would make this an unconditional write.
    if (call.request.query.expected === '')
      throw new RequestError(400, 'expected is empty; give JSON, or null to expect no value');
    const expected =
      expectedJson === undefined ? undefined : parseOrReject('expected', () => normalizeStateJson(expectedJson));
    return (await changeState(call, 'set', { action: 'set', value, expected, ttlMs }))!;
  },

  async 'POST /state/:key/increment'(call) {
    return (await changeState(call, 'increment', { action: 'increment', by: call.query.by, ttlMs: call.query.ttl }))!;
  },

  'DELETE /state/:key': async (call) => void (await changeState(call, 'delete', { action: 'set', value: null })),
} satisfies Partial<Routes>;
