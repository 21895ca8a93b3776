import { DataError, type InvalidRecord, redactText } from '@yardmaster/formats';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Children, JobContext } from './conversion.ts';
import type { MaybePromise } from './maybe-promise.ts';
import { createListSpool, type RecordSpool } from './record-spool.ts';
import { getInheritedInfo, createInputScope } from './scope.ts';

export const REJECTS_STEP = 'rejects';

/** One rejected record in the input of the `rejects` profile. `place` is its source location. */
export interface RejectedRecord {
  line: number | null;
  place: string | null;
  reason: string;
  record: unknown;
}

/** Collects the rejected records of one job. */
export class RejectCollector {
  #buffered: RejectedRecord[] = [];
  #count = 0;
  #firstMessage = '';
  #spool: RecordSpool | undefined;
  readonly #options: NonNullable<ProfileSpec['rejects']>;
  readonly #job: JobContext;

  constructor(options: NonNullable<ProfileSpec['rejects']>, job: JobContext) {
    this.#options = options;
    this.#job = job;
  }

  readonly add = ({ error, raw }: InvalidRecord): void => {
    const { max = Infinity } = this.#options;
    this.#firstMessage ||= error.message;
    if (++this.#count > max) {
      const first = max > 0 ? `; the first was ${this.#firstMessage}` : '';
      throw new DataError(`${error.reason}. That is more bad records than "rejects.max" (${max})${first}`, error.place);
    }
    const { place, reason } = error;
    this.#buffered.push({
      line: place?.line ?? null,
      place: place?.text ?? null,
      reason: redactText(reason),
      record: raw ?? null,
    });
  };

  /** Writes the buffered records in input order. */
  flush(): MaybePromise {
    if (this.#buffered.length === 0) return;
    const buffered = this.#buffered.splice(0).sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
    return (this.#spool ??= createListSpool('json', this.#job.payloads)).add(buffered, false);
  }

  async finish(): Promise<Children[]> {
    await this.flush();
    if (!this.#spool) return [];
    const input = await this.#spool.finishWith([]);
    const name = `${createInputScope(this.#job).stem}.rejects.json`;
    const info = { ...getInheritedInfo(this.#job.info), name, contentType: 'application/json' };
    return [{ step: REJECTS_STEP, profile: this.#options.profile, inputs: [{ input, info }] }];
  }

  async discard(): Promise<void> {
    await this.#spool?.discard();
  }
}
