import { createFileMatcher } from '@yardmaster/connectors';
import { DataError } from '@yardmaster/formats';
import { compileExpression } from '@yardmaster/profile';
import type { JobContext, Library } from '../conversion/conversion.ts';
import { createInputScope } from '../conversion/scope.ts';
import { CLAIM_NAMES } from '../definitions/input-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { compileReadAhead } from '../conversion/read-ahead.ts';
import { getFilePatterns } from './shared-sources.ts';

/** Resolves with the reason why the claim does not match the input, or with `undefined` if it matches. */
export type ClaimMatcher = (job: JobContext) => Promise<string | undefined>;

/** The matcher tests the cheap conditions first, and reads only as much content as the others need. */
export function compileClaim({ agent, read, claim }: ProfileSpec, library: Library): ClaimMatcher {
  const { name = [], headers = {}, root, when } = claim!;
  const names = [getFilePatterns(agent), [name].flat()]
    .filter((globs) => globs.length > 0)
    .map((globs) => ({ globs, matches: createFileMatcher(globs) }));
  const expectedHeaders = Object.entries(headers).map(
    ([header, values]) => [header.toLowerCase(), [values].flat()] as const,
  );
  const condition = when === undefined ? undefined : compileExpression(when, CLAIM_NAMES, library);
  const needsRecord = condition?.uses.has('record') ?? false;
  const openReader = needsRecord || root !== undefined ? compileReadAhead(read!, condition) : undefined;

  async function findContentMismatch(job: JobContext): Promise<string | undefined> {
    let first: unknown[] = [];
    if (openReader) {
      const { shape, records } = openReader(job);
      for await (first of records) {
        const rootName = shape.elements?.root.replace(/.*:/, '');
        if (root !== undefined && rootName !== undefined && rootName !== root)
          return `the root is <${rootName}>, not <${root}>`;
        if (needsRecord ? first.length > 0 : rootName !== undefined) break;
      }
      if (needsRecord && first.length === 0) return 'there is no record';
    }
    return condition?.test({ input: createInputScope(job), record: first[0] }) === false
      ? `${when} is false`
      : undefined;
  }

  return async (job) => {
    const input = createInputScope(job);
    const nameMismatch = names.find(({ matches }) => !matches(input.params.folder ?? '', input.name));
    if (nameMismatch) return `the name is not ${nameMismatch.globs.join(' or ')}`;
    const headerMismatch = expectedHeaders.find(([header, values]) => !values.includes(input.headers[header]!));
    if (headerMismatch) return `the header ${headerMismatch[0]} is not ${headerMismatch[1].join(' or ')}`;
    return findContentMismatch(job).catch((error: unknown) => {
      // A shared source is expected to contain input in other formats.
      if (error instanceof DataError) return error.message;
      throw error;
    });
  };
}
