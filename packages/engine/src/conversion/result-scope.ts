import { DataError } from '@yardmaster/formats';
import type { UsageMap, Values } from '@yardmaster/profile';
import { getPayloadSize } from '@yardmaster/protocol';
import type { Converted, JobContext } from './conversion.ts';
import { readRecords } from './record-spool.ts';
import { createInputScope, createJobScope } from './scope.ts';
import { parseVars } from './vars.ts';

const MAX_LOADED_BYTES = 16 * 1024 * 1024;

/** Provides the variables of a response's expressions, and loads only the records that they reference. */
export class ResultScope {
  /** The number of leading records that the expressions reference. */
  readonly requiredRecordCount: number = 0;
  /** The expressions reference `records`, possibly only its length. */
  readonly usesRecords: boolean = false;
  readonly #usesRecord: boolean = false;

  /** With `each`, the caller adds `record`. */
  constructor(uses: UsageMap[], each = false) {
    for (const use of uses) {
      this.#usesRecord ||= !each && use.has('record');
      const records = use.get('records');
      this.usesRecords ||= records !== undefined;
      const requiredCounts = [...(records?.members ?? [])].map((member) =>
        member === 'length' ? 0 : /^\d+$/.test(member) ? Number(member) + 1 : Infinity,
      );
      this.requiredRecordCount = Math.max(
        this.requiredRecordCount,
        Number(this.#usesRecord),
        records?.needsFullValue ? Infinity : 0,
        ...requiredCounts,
      );
    }
  }

  async loadValues(job: JobContext, { count = 0, single, isXml, records: stored }: Converted): Promise<Values> {
    if (this.#usesRecord && !single) {
      throw new DataError('"record" needs an input of one document, and this is a list; use "records" or "each: true"');
    }
    const records: unknown[] = [];
    if (stored && this.requiredRecordCount > 0) {
      if (this.requiredRecordCount === Infinity && getPayloadSize(stored) > MAX_LOADED_BYTES) {
        throw new DataError('an option uses all of "records", which are more than 16 MB; sum them up in a step');
      }
      for await (const batch of readRecords(stored, job.payloads)) {
        for (const record of batch) records.push(record);
        if (records.length >= this.requiredRecordCount) break;
      }
    }
    records.length = count;
    return {
      input: createInputScope(job),
      job: createJobScope(job),
      vars: parseVars(job.info),
      isXml,
      records,
      record: single ? records[0] : undefined,
    };
  }
}
