import { randomInt } from 'node:crypto';
import { getIdentityKey } from '../values/comparison.ts';

/** Unpredictable, so that no input can be made to collide. */
const HASH_SEED = randomInt(2 ** 31);

/**
 * The indexes of the first two equal items, in linear time. The hash table is a typed array: a `Map` of millions of
 * items is one allocation so large that it can abort the process at the heap limit.
 */
export function findDuplicate(items: readonly unknown[]): [first: number, second: number] | undefined {
  const hashes = new Uint32Array(items.length);
  const slots = new Int32Array(2 * items.length + 1).fill(-1);
  for (const [index, item] of items.entries()) {
    const key = getIdentityKey(item);
    const hash = (hashes[index] = hashText(key));
    let slot = hash % slots.length;
    for (; slots[slot] !== -1; slot = (slot + 1) % slots.length) {
      const earlier = slots[slot]!;
      if (hashes[earlier] === hash && getIdentityKey(items[earlier]) === key) return [earlier, index];
    }
    slots[slot] = index;
  }
  return undefined;
}

function hashText(text: string): number {
  let hash = HASH_SEED;
  for (let offset = 0; offset < text.length; offset++) {
    hash = Math.imul(hash ^ text.charCodeAt(offset), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash >>> 0;
}
