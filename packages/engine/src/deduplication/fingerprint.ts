import { createHash } from 'node:crypto';
import { DataError, stringifyJson } from '@yardmaster/formats';
import { compileExpression } from '@yardmaster/profile';
import type { JobContext, Library } from '../conversion/conversion.ts';
import { withErrorContext } from '../conversion/job-error.ts';
import { createInputScope } from '../conversion/scope.ts';
import { parseVars } from '../conversion/vars.ts';
import { DUPLICATE_KEY_NAMES } from '../definitions/input-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { isArchive, compileReadAhead } from '../conversion/read-ahead.ts';

/** Resolves with a hash that is equal for duplicate inputs, or with `undefined` if the input is never a duplicate. */
export type ComputeFingerprint = (job: JobContext) => Promise<string | undefined>;

export function compileFingerprint({ name, read, duplicates }: ProfileSpec, library: Library): ComputeFingerprint {
  const source = duplicates!.key;
  const key = source === undefined ? undefined : compileExpression(source, DUPLICATE_KEY_NAMES, library);
  const openReader = key?.uses.has('record') ? compileReadAhead(read!, key) : undefined;

  return async (job) => {
    const hash = createHash('sha256').update(`${name} ${key ? 'key' : 'content'}\n`);
    if (!key) {
      for await (const chunk of job.payloads.read(job.input)) hash.update(chunk);
      return hash.digest('base64url');
    }
    // Each entry becomes a job, and is checked by its own records.
    if (openReader && (await isArchive(read, job))) return undefined;
    const [input, vars] = [createInputScope(job), parseVars(job.info)];
    let recordCount = 0;
    // Hash every record: a file may have the same prefix as an earlier one and still contain new records.
    for await (const records of openReader ? catchReadError(openReader(job).records) : [[undefined]]) {
      if (!records) return undefined;
      for (const record of records) {
        const value = withErrorContext('duplicates.key', () => key.evaluate({ input, vars, record }));
        if (isBlank(value)) return undefined;
        hash.update(`${stringifyJson(value)}\n`);
        recordCount++;
      }
    }
    return recordCount === 0 ? undefined : hash.digest('base64url');
  };
}

function isBlank(value: unknown): boolean {
  return Array.isArray(value) ? value.some(isBlank) : value === null || (typeof value === 'string' && !value.trim());
}

/** Yields `undefined` last on a `DataError`. The conversion reports that error, and sends the acknowledgements. */
async function* catchReadError(batches: AsyncIterable<unknown[]>): AsyncIterable<unknown[] | undefined> {
  try {
    yield* batches;
  } catch (error) {
    if (!(error instanceof DataError)) throw error;
    yield undefined;
  }
}
