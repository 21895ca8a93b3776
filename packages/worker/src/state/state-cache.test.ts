import { expect, test, vi } from 'vitest';
import { StateCache } from './state-cache.ts';

function setUp({ maxBytes = 1e6, trustMs = 1e6, keys = 3 } = {}) {
  const rows = new Map();
  let revision = 0;
  const write = (key, value) => {
    rows.delete(key);
    rows.set(key, { key, revision: ++revision, entry: value && { value, expiresAt: null } });
    return revision;
  };
  for (let index = 0; index < keys; index++) write(`k${index}`, 'old');
  const source = {
    readRevision: vi.fn(async () => revision),
    find: vi.fn(async (key) => rows.get(key)),
    listChangedAfter: async (after, limit) => [...rows.values()].filter((row) => row.revision > after).slice(0, limit),
    listChangedBefore: async (before, limit) =>
      [...rows.values()]
        .filter((row) => row.revision < before)
        .reverse()
        .slice(0, limit),
  };
  const cache = new StateCache(source, maxBytes, trustMs);
  cache.setPushed(true);
  return { cache, source, write, read: async (key) => (await cache.read(key))?.value };
}

test('preloads, and applies many changes and removals without a lookup', async () => {
  const { cache, source, write, read } = setUp({ keys: 450 });
  await cache.sync();
  expect([await read('k0'), await read('absent')]).toEqual(['old', undefined]);
  for (let index = 0; index < 450; index++) write(`k${index}`, index === 0 ? null : 'new');
  await cache.sync();
  expect([await read('k0'), await read('k449')]).toEqual([undefined, 'new']);
  expect(source.find).not.toHaveBeenCalled();
});

test('keeps the newest keys within its bound, and looks the others up', async () => {
  const { cache, source, read } = setUp({ keys: 1000, maxBytes: 1100 });
  await cache.sync();
  expect([await read('k999'), await read('k0'), await read('k0')]).toEqual(['old', 'old', 'old']);
  expect(source.find.mock.calls).toEqual([['k0']]);
  expect(cache.size).toBe(10);
});

test.each([
  ['it was notified of a change', {}, (cache, revision) => cache.expectRevision(revision)],
  ['nothing is pushed', {}, (cache) => cache.setPushed(false)],
  ['its last sync is too old', { trustMs: 0 }, () => {}],
])('queries the database when %s, and propagates its errors', async (_, options, trigger) => {
  const { cache, source, write, read } = setUp(options);
  await cache.sync();
  trigger(cache, write('k0', 'new'));
  expect(await read('k0')).toBe('new');
  source.find.mockRejectedValue(new Error('away'));
  await expect(read('k0')).rejects.toThrow('away');
});

test('a slow lookup does not overwrite a newer value', async () => {
  const { cache, source, write, read } = setUp();
  await cache.sync();
  cache.expectRevision(write('k1', 'new'));
  source.find.mockImplementationOnce(async () => {
    write('k0', 'new');
    await cache.sync();
    return { entry: { value: 'old', expiresAt: null } };
  });
  await read('k0');
  expect(await read('k0')).toBe('new');
});
