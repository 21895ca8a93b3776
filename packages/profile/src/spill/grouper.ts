import type { SourceLocation } from '@yardmaster/formats';
import { compareText, getIdentityKey } from '../values/comparison.ts';
import { type Entry, ENTRY_OVERHEAD, MEMORY_BUDGET, Sorter } from './sorter.ts';

export interface Group<State> {
  identity: string;
  /** The index of the group's first record. */
  position: number;
  location: SourceLocation;
  state: State;
}

export type GroupEntry<State> = Entry<Group<State>>;

/** Merges `later` into `group`. */
export type Combine<State> = (group: GroupEntry<State>, later: GroupEntry<State>) => void;

/**
 * Combines entries with equal keys, and returns the groups in order of first occurrence. Above the memory budget,
 * partial groups are spilled to disk sorted by key, merged, and then sorted by position.
 */
export class Grouper<State> {
  private groups = new Map<string, GroupEntry<State>>();
  private size = 0;
  private entryCount = 0;
  private hasSpilled = false;
  private readonly byKey = new Sorter<Group<State>>((left, right) => compareText(left.identity, right.identity));
  private readonly byPosition = new Sorter<Group<State>>((left, right) => left.position - right.position);
  readonly #combine: Combine<State>;
  readonly #getStateSize: (state: State) => number;

  /** `getStateSize` returns the number of characters in a state. */
  constructor(combine: Combine<State>, getStateSize: (state: State) => number) {
    this.#combine = combine;
    this.#getStateSize = getStateSize;
  }

  createEntry(key: unknown, location: SourceLocation, state: State, json: string): GroupEntry<State> {
    return { head: { identity: getIdentityKey(key), position: this.entryCount++, location, state }, json };
  }

  add(entry: GroupEntry<State>): void {
    const group = this.groups.get(entry.head.identity);
    if (group) {
      const previousLength = group.json.length;
      this.#combine(group, entry);
      // V8 stores an appended string as a separate rope node until it is read.
      if (group.json.length > previousLength) this.size += group.json.length - previousLength + ENTRY_OVERHEAD / 2;
    } else {
      this.groups.set(entry.head.identity, entry);
      this.size += entry.json.length + this.getHeadSize(entry) + ENTRY_OVERHEAD;
    }
    if (this.size > MEMORY_BUDGET) this.spill();
  }

  finish(): Iterable<GroupEntry<State>> {
    if (!this.hasSpilled) return this.groups.values();
    this.spill();
    let group: GroupEntry<State> | undefined;
    for (const entry of this.byKey.readSorted()) {
      if (group?.head.identity === entry.head.identity) {
        this.#combine(group, entry);
        continue;
      }
      if (group) this.byPosition.add(group, this.getHeadSize(group));
      group = entry;
    }
    this.byPosition.add(group!, this.getHeadSize(group!));
    this.byKey.close();
    return this.byPosition.readSorted();
  }

  close(): void {
    this.byKey.close();
    this.byPosition.close();
  }

  private getHeadSize({ head }: GroupEntry<State>): number {
    return head.identity.length + this.#getStateSize(head.state);
  }

  private spill(): void {
    for (const group of this.groups.values()) this.byKey.add(group, 0);
    this.byKey.spill();
    this.groups = new Map();
    this.size = 0;
    this.hasSpilled = true;
  }
}
