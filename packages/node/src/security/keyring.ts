import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { getMonotonicMs } from '@yardmaster/protocol';
import type { SecretState } from '@yardmaster/store';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;
/** How long the previous transport key stays valid after a rotation, so that all nodes can switch. */
const OLD_KEY_GRACE_MS = 3000;

interface RetiredSecret {
  secret: string;
  at: number;
}

function deriveKey(secret: string, purpose: string): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, 'yardmaster', purpose, 32));
}

function computeKeyCheckValue(secret: string): string {
  return deriveKey(secret, 'proof').toString('hex');
}

function encryptWithSecret(secret: string, purpose: string, text: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', deriveKey(secret, purpose), nonce);
  return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

function decryptWithSecret(secret: string, purpose: string, ciphertext: string): string | undefined {
  const bytes = Buffer.from(ciphertext, 'base64url');
  try {
    const decipher = createDecipheriv('aes-256-gcm', deriveKey(secret, purpose), bytes.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}

/**
 * Derives one key per `purpose` from the cluster secret. Purpose strings are inputs to key derivation and must never
 * change. The database records the active secret's key check value (stored as `proof`), and the retired secrets,
 * encrypted with the active one, for decrypting older data.
 */
export class Keyring {
  #secret: string;
  #nextSecret: string | undefined;
  #retired: RetiredSecret[] = [];
  #hasAppliedState = false;
  #previous: { secret: string; until: number } | undefined;

  /** If given, `oldSecret` is active until `applySecretState` reports a rotation. */
  constructor(secret: string, oldSecret = secret) {
    this.#secret = oldSecret;
    this.#nextSecret = oldSecret === secret ? undefined : secret;
  }

  /** Identifies the active secret without revealing it. */
  get keyCheckValue(): string {
    return computeKeyCheckValue(this.#secret);
  }

  /** The key check value of the next secret, if this node has one. */
  get nextKeyCheckValue(): string | undefined {
    return this.#nextSecret && computeKeyCheckValue(this.#nextSecret);
  }

  getKey(purpose: string): Buffer {
    return deriveKey(this.#secret, purpose);
  }

  /** The keys accepted from other nodes, which may apply a rotation slightly before or after this node. */
  getTransportKeys(): Buffer[] {
    const previousSecret =
      this.#previous && getMonotonicMs() < this.#previous.until ? this.#previous.secret : undefined;
    return [this.#secret, this.#nextSecret, previousSecret].flatMap((secret) =>
      secret ? [deriveKey(secret, 'link')] : [],
    );
  }

  encrypt(purpose: string, text: string): string {
    return encryptWithSecret(this.#secret, purpose, text);
  }

  /**
   * Throws unless this cluster encrypted `ciphertext` for `purpose`. Secrets retired before `since` (epoch ms) are not
   * tried.
   */
  decrypt(purpose: string, ciphertext: string, since = 0): string {
    const retired = this.#retired.filter(({ at }) => at >= since).map(({ secret }) => secret);
    for (const secret of [this.#secret, this.#nextSecret, ...retired]) {
      const text = secret && decryptWithSecret(secret, purpose, ciphertext);
      if (text !== undefined) return text;
    }
    throw new Error('it is damaged, or was encrypted with another cluster secret');
  }

  /** Applies the secret state from the database. Returns false if this node does not have the active secret. */
  applySecretState({ proof, retired }: SecretState): boolean {
    if (proof === this.nextKeyCheckValue) {
      // A node that starts after the rotation never accepts the old key.
      if (this.#hasAppliedState) this.#previous = { secret: this.#secret, until: getMonotonicMs() + OLD_KEY_GRACE_MS };
      this.#secret = this.#nextSecret!;
      this.#nextSecret = undefined;
    }
    if (proof !== this.keyCheckValue) return false;
    if (retired) this.#retired = JSON.parse(this.decrypt('retired', retired)) as RetiredSecret[];
    return (this.#hasAppliedState = true);
  }

  /** Returns the state that activates the next secret, and a function that re-encrypts a stored secret with it. */
  prepareRotation(now: number): SecretState & { reencrypt(ciphertext: string): string } {
    const next = this.#nextSecret!;
    const retired = [{ secret: this.#secret, at: now }, ...this.#retired];
    return {
      proof: computeKeyCheckValue(next),
      retired: encryptWithSecret(next, 'retired', JSON.stringify(retired)),
      reencrypt: (ciphertext) => encryptWithSecret(next, 'secret', this.decrypt('secret', ciphertext)),
    };
  }
}
