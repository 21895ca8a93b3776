import { TokenAuthenticator, bootstrapAdmin } from '@yardmaster/node';
import { FencedError, getLeaderWriterId } from '@yardmaster/store';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES } from '../../support/cluster.ts';
import { openEmptyStore } from '../../support/empty-store.ts';

describe.each(DATABASES)('access in %s', (dialect) => {
  const leader = getLeaderWriterId(1);
  const createViewer = (name) => ({ name, role: 'viewer', profiles: [] });
  let store, close, passwords;
  beforeAll(async () => {
    ({ store, close } = await openEmptyStore(dialect));
    await store.lease.acquire(await store.lease.read(), 'a', 60_000);
    passwords = await Promise.all(['first', 'second'].map((token) => bootstrapAdmin(store, { token })));
  });
  afterAll(() => close());

  test('of controllers that start concurrently, one creates the admin, and no later one does', async () => {
    expect(passwords.filter(Boolean)).toHaveLength(1);
    expect(await store.users.verify('admin', passwords.find(Boolean))).toMatch(/^scrypt\$/);
    expect(await bootstrapAdmin(store, { token: 'third' })).toBeUndefined();
    const found = await Promise.all(['first', 'second', 'third'].map((token) => store.tokens.find(token)));
    expect(found.map(Boolean)).toEqual([...passwords.map(Boolean), false]);
  });

  test('a cached token resolves immediately, until it expires or is evicted', async () => {
    const token = await store.tokens.create(leader, createViewer('screen'), { author: 'admin', lifeMs: 60_000 });
    let now = Date.now();
    const access = new TokenAuthenticator(store, () => now);
    expect(await access.authenticate(token)).toMatchObject(createViewer('screen'));
    expect(access.authenticate(token)).toMatchObject(createViewer('screen'));
    now += 120_000;
    expect(access.authenticate(token)).toBeUndefined();
    now -= 120_000;
    await store.tokens.revoke(leader, 'screen');
    access.clearCache();
    expect(await access.authenticate(token)).toBeUndefined();
  });

  test('a lookup that overlaps a revocation does not restore the token', async () => {
    const token = await store.tokens.create(leader, createViewer('late'), { author: 'admin' });
    const access = new TokenAuthenticator(store, Date.now);
    const overlapping = access.authenticate(token);
    access.clearCache();
    await overlapping;
    await store.tokens.revoke(leader, 'late');
    expect(await access.authenticate(token)).toBeUndefined();
  });

  test('neither tokens nor sessions are stored in plain text, and a session expires', async () => {
    const proof = await store.users.verify('admin', passwords.find(Boolean));
    const token = await store.tokens.create(leader, createViewer('kept'), { author: 'admin' });
    const session = await store.sessions.open('admin', proof, 60_000);
    const rows = await Promise.all(
      ['token', 'session'].map((table) => store.database.sql.selectFrom(table).selectAll().execute()),
    );
    expect(JSON.stringify(rows)).not.toMatch(new RegExp(`${token}|${session}`));
    expect(await store.sessions.find(session)).toMatchObject({ name: 'admin' });
    expect(await store.sessions.find(await store.sessions.open('admin', proof, 0))).toBeUndefined();
    expect(await store.sessions.open('admin', 'an earlier hash', 60_000)).toBeUndefined();
  });

  test('the last admin cannot be removed, and a fenced leader cannot write', async () => {
    await expect(store.users.remove(leader, 'admin')).rejects.toThrow('last admin');
    await expect(store.users.update(leader, 'admin', { role: 'viewer' })).rejects.toThrow('last admin');
    await expect(store.tokens.create(getLeaderWriterId(0), createViewer('stale'), { author: 'admin' })).rejects.toThrow(
      FencedError,
    );
    expect(await store.users.list()).toMatchObject([{ name: 'admin', role: 'admin' }]);
  });

  test('concurrent login attempts all count, and one address does not lock a user out elsewhere', async () => {
    const waits = await Promise.all(Array.from({ length: 25 }, () => store.logins.recordAttempt('admin', '10.0.0.1')));
    expect(waits.filter((ms) => ms === 0)).toHaveLength(10);
    expect(await store.logins.recordAttempt('admin', '10.0.0.2')).toBe(0);
    await store.logins.refundAttempt('admin', '10.0.0.1');
    expect(await store.logins.recordAttempt('admin', '10.0.0.1')).toBe(0);
  });
});
