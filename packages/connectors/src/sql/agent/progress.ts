import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { parseJson, stringifyJson } from '@yardmaster/formats';
import type { Json } from '@yardmaster/protocol';
import { KeySet, type KeyRun } from './key-set.ts';
import type { Key } from './keyset-queries.ts';

/** The highest key was `head` at time `at`, so every lower key commits by `at` plus `late`. The keys are stored. */
export interface HighWatermarkSample {
  id: number;
  at: number;
  head: Key;
}

/** The submitted rows: all up to `lowWatermark`, and above it those in `submittedKeys`. Saved with each job. */
export class CursorProgress {
  lowWatermark: Key | undefined;
  samples: HighWatermarkSample[] = [];
  submittedKeys = new KeySet([]);
  readonly isNew: boolean;
  readonly #source: string;

  /** Progress that was saved for another `source` (table and columns) says nothing about this one. */
  constructor(source: string, saved: Json | undefined) {
    this.#source = source;
    const { source: savedSource, state } = (saved ?? {}) as { source?: string; state?: string };
    this.isNew = savedSource !== source || !state;
    if (this.isNew) return;
    const [exact = '', runs = ''] = inflateRawSync(Buffer.from(state!, 'base64')).toString().split('\n');
    const [lowWatermark, samples] = parseJson(exact) as [Key | null, HighWatermarkSample[]];
    this.lowWatermark = lowWatermark ?? undefined;
    this.samples = samples;
    this.submittedKeys = new KeySet(JSON.parse(runs) as KeyRun[]);
  }

  /** Returns the existing sample for `head` if there is one, so an idle table adds none. */
  addSample(head: Key, at: number): HighWatermarkSample {
    const text = stringifyJson(head);
    const existing = this.samples.findLast((sample) => stringifyJson(sample.head) === text);
    if (existing) return existing;
    const sample = { id: (this.samples.at(-1)?.id ?? 0) + 1, at, head };
    this.samples.push(sample);
    return sample;
  }

  /** Call once `lowWatermark` has reached the sample's `head`. */
  removeSample({ id }: HighWatermarkSample): void {
    this.samples = this.samples.filter((sample) => sample.id !== id);
    this.submittedKeys = new KeySet(this.submittedKeys.listRuns().filter((run) => run[3] !== id));
  }

  serialize(): Json {
    const text = `${stringifyJson([this.lowWatermark ?? null, this.samples])}\n${JSON.stringify(this.submittedKeys.listRuns())}`;
    return { source: this.#source, state: deflateRawSync(text, { level: 1 }).toString('base64') };
  }
}
