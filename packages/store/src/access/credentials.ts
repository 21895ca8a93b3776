import { hash, randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

const SCRYPT_COST = { N: 2 ** 15, r: 8, p: 3 };

let lastDerivation: Promise<unknown> = Promise.resolve();

/** Calls are serialized, so that a burst of logins leaves the libuv thread pool free for file I/O. */
function deriveKey(password: string, salt: string, cost: typeof SCRYPT_COST): Promise<Buffer> {
  const options = { ...cost, maxmem: 256 * cost.N * cost.r };
  const derivation = lastDerivation.then(
    () =>
      new Promise<Buffer>((resolve, reject) =>
        scrypt(password.normalize('NFKC'), salt, 32, options, (error, key) => (error ? reject(error) : resolve(key))),
      ),
  );
  lastDerivation = derivation.catch(() => {});
  return derivation;
}

export async function hashPassword(password: string): Promise<string> {
  const salt = randomBytes(16).toString('base64url');
  return [
    'scrypt',
    SCRYPT_COST.N,
    SCRYPT_COST.r,
    SCRYPT_COST.p,
    salt,
    (await deriveKey(password, salt, SCRYPT_COST)).toString('base64url'),
  ].join('$');
}

/** Takes the same time if `stored` is undefined, so that timing does not reveal which users exist. */
export async function verifyPassword(password: string, stored: string | undefined): Promise<boolean> {
  if (stored === undefined) return hashPassword(password).then(() => false);
  const [, N, r, p, salt, key] = stored.split('$');
  const derived = await deriveKey(password, salt!, { N: Number(N), r: Number(r), p: Number(p) });
  return timingSafeEqual(derived, Buffer.from(key!, 'base64url'));
}

export function generatePassword(): string {
  return randomBytes(10).toString('hex');
}

/** For tokens and sessions. The prefix lets secret scanners detect a leak. */
export function generateSecret(): string {
  return `ym_${randomBytes(32).toString('base64url')}`;
}

/** Generated secrets have 256 bits of entropy, so a fast hash is sufficient. */
export function hashSecret(secret: string): string {
  return hash('sha256', secret, 'base64url');
}
