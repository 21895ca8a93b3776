import { type Json, getErrorMessage } from '@yardmaster/protocol';
import { readFile } from 'node:fs/promises';
import { basename, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Library } from '../conversion/conversion.ts';
import { memoryPayloads } from '../conversion/memory-payloads.ts';
import type { ProfileSpec, ProfileTest } from '../definitions/profile-schema.ts';
import { toPlainValue, decodeText } from './plain-values.ts';
import { runLocally } from './run-locally.ts';

const MAX_DIFF_LINES = 60;

export interface TestResult {
  name: string;
  /** The failure reason, possibly with a diff. Absent if the test passed. */
  failure?: string;
  logs: string[];
}

/** Runs a profile's `tests` sequentially. Their file paths are relative to `directory`. */
export async function* runTests(spec: ProfileSpec, library: Library, directory: string): AsyncIterable<TestResult> {
  for (const [index, test] of spec.tests.entries()) {
    const result: TestResult = { name: test.name ?? `test ${index + 1}`, logs: [] };
    const failure = await runTest(test, spec, library, directory, result.logs).catch(getErrorMessage);
    yield failure === undefined ? result : { ...result, failure };
  }
}

async function runTest(
  test: ProfileTest,
  spec: ProfileSpec,
  library: Library,
  directory: string,
  logs: string[],
): Promise<string | undefined> {
  const { inputFile, outputFile, inputName = inputFile && basename(inputFile), headers, query, params } = test;
  const inlineInput = typeof test.input === 'string' ? test.input : JSON.stringify(test.input);
  const records: Json[] = [];
  const result = await runLocally(spec, library, {
    input: inputFile === undefined ? Buffer.from(inlineInput) : await readFile(resolve(directory, inputFile)),
    info: { name: inputName, headers, query, params, vars: test.vars && JSON.stringify(test.vars) },
    state: test.state,
    payloads: memoryPayloads,
    filesRoot: directory,
    watch: { written: (batch) => batch.forEach((record) => records.push(toPlainValue(record))) },
  });
  const { error, rejected, mediaType } = result;
  logs.push(...result.logs);

  if (test.acknowledgement !== undefined) {
    const sent = result.acknowledgements.map(({ input }) => Buffer.from(input as Uint8Array).toString('latin1'));
    if (!sent.some((text) => text.includes(test.acknowledgement!))) {
      return `expected an acknowledgement with "${test.acknowledgement}", but got ${sent.join('\n') || 'none'}`;
    }
  }
  if (test.error !== undefined) {
    if (error?.message.includes(test.error)) return undefined;
    return `expected an error with "${test.error}", but ${error ? `it was: ${error.message}` : 'there was none'}`;
  }
  if (error) return error.message;
  if (rejected.count !== (test.rejected ?? 0)) {
    const reasons = rejected.first.map(({ place, reason }) => `\n${place}: ${reason}`).join('');
    return `expected ${test.rejected ?? 0} rejected records, but there were ${rejected.count}${reasons}`;
  }
  if (typeof test.output === 'object') {
    const expected = Array.isArray(test.output) ? test.output : [test.output];
    if (isDeepStrictEqual(records, expected)) return undefined;
    return formatDiff(JSON.stringify(expected, null, 2), JSON.stringify(records, null, 2));
  }

  const output = result.output as Uint8Array;
  const expectedBytes = outputFile === undefined ? undefined : await readFile(resolve(directory, outputFile));
  if (expectedBytes?.equals(output)) return undefined;
  const actual = decodeText(output, mediaType);
  const expected = expectedBytes ? decodeText(expectedBytes, mediaType) : test.output;
  if (actual === undefined || expected === undefined) {
    return 'the output differs, and is not text; give "output" as a list of records to see how';
  }
  return normalizeLineEndings(expected) === normalizeLineEndings(actual)
    ? undefined
    : formatDiff(normalizeLineEndings(expected), normalizeLineEndings(actual));
}

/** YAML and editors change line endings and the final newline, so comparisons ignore both. */
function normalizeLineEndings(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/\n$/, '');
}

async function formatDiff(expected: string, actual: string): Promise<string> {
  const { structuredPatch } = await import('diff');
  const patch = structuredPatch('', '', `${expected}\n`, `${actual}\n`, '', '', { context: 2, maxEditLength: 2000 });
  if (!patch) return 'the output differs in more than 2000 lines';
  const lines = patch.hunks.flatMap((hunk) => [`@ line ${hunk.newStart}`, ...hunk.lines]);
  const rest = lines.length > MAX_DIFF_LINES ? [`… and ${lines.length - MAX_DIFF_LINES} more lines`] : [];
  return ['the output differs (- expected, + actual)', ...lines.slice(0, MAX_DIFF_LINES), ...rest].join('\n');
}
