import type { Principal } from '@yardmaster/protocol';
import { generatePassword, type Store, type Token } from '@yardmaster/store';

const MAX_CACHED_TOKENS = 10_000;

/** Resolves API tokens to principals. A cached token costs one map lookup. */
export class TokenAuthenticator {
  #store: Pick<Store, 'tokens'>;
  #now: () => number;
  #cache = new Map<string, Token | Promise<Token | undefined>>();

  constructor(store: Pick<Store, 'tokens'>, now: () => number) {
    this.#store = store;
    this.#now = now;
  }

  authenticate(token: string): Principal | undefined | Promise<Principal | undefined> {
    const cached = this.#cache.get(token) ?? this.#load(token);
    return cached instanceof Promise ? cached.then((found) => this.#filterExpired(found)) : this.#filterExpired(cached);
  }

  /** Call this whenever the cluster's revision changes, since a token may have been revoked. */
  clearCache(): void {
    this.#cache = new Map();
  }

  #filterExpired(token: Token | undefined): Principal | undefined {
    return token && (token.expiresAt === null || token.expiresAt > this.#now()) ? token : undefined;
  }

  #load(token: string): Promise<Token | undefined> {
    if (this.#cache.size >= MAX_CACHED_TOKENS) this.clearCache();
    // A result that arrives after `clearCache` may be stale, so it is written to the discarded map.
    const cache = this.#cache;
    const loading = this.#store.tokens.find(token);
    cache.set(token, loading);
    loading.then(
      (found) => (found ? cache.set(token, found) : cache.delete(token)),
      () => cache.delete(token),
    );
    return loading;
  }
}

/**
 * Creates the user `admin`, and an admin token if `token` is given, in a new database. If several controllers start
 * concurrently, only one does so. Resolves with the password if this call generated it; it cannot be retrieved later.
 */
export async function bootstrapAdmin(
  store: Store,
  { password, token }: { password?: string; token?: string },
): Promise<string | undefined> {
  const adminPassword = password ?? generatePassword();
  const wasCreated = await store.users.bootstrap(adminPassword, token);
  return wasCreated && password === undefined ? adminPassword : undefined;
}
