/** A seeded pseudorandom generator (mulberry32). */
export class Random {
  #state: number;

  constructor(state: number) {
    this.#state = state;
  }

  next = () => {
    let bits = (this.#state = (this.#state + 0x6d2b79f5) | 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };

  chance(probability: number) {
    return this.next() < probability;
  }

  between(min: number, max: number) {
    return min + this.next() * (max - min);
  }

  pick<T>(items: readonly T[]) {
    return items[Math.floor(this.next() * items.length)];
  }

  shuffle<T>(items: readonly T[]) {
    const ranked = items.map((item) => ({ item, rank: this.next() }));
    return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
  }
}
