// A conversion stores its records only if a response needs them. This recovers them for a response that is added later.
import { isDeepStrictEqual } from 'node:util';
import { findResponseConnector, type ResponseSpec } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import { hasStepCapability } from '../definitions/step-schema.ts';
import type { Converted, FailedConversion, JobContext, Library } from './conversion.ts';
import { Converter } from './converter.ts';
import { createLocalCounters } from './local-counters.ts';
import { compileStages } from './stages.ts';
import { compileLibrarySteps } from './steps.ts';
import { OutputFormat } from './output-format.ts';

/** Whether a job may wait at a response, and running the steps again could give other records or repeat an effect. */
export function hasVolatileRecords(spec: ProfileSpec): boolean {
  return spec.responses.some(({ type }) => findResponseConnector(type)) && hasStepCapability(spec.steps, 'isVolatile');
}

/**
 * Adds the records to `converted` by reading the job's input again, with `read` and `steps` of the first of `specs`
 * that reads records. It writes no output, creates no acknowledgement and increments no counter.
 */
export async function recoverRecords(
  specs: ProfileSpec[],
  library: Library,
  job: JobContext,
  converted: Converted,
): Promise<Converted | FailedConversion> {
  for (const spec of specs) {
    const reread = await rereadInput(spec, library, job);
    if (!reread) continue;
    if (reread.error) return { error: reread.error };
    const { records, count, single, isXml } = reread;
    if (count === (converted.count ?? count)) return { ...converted, records, count, single, isXml };
    const message =
      `${job.info?.name ?? 'input'}: a changed response needs the records, but the steps now give ${count} of them, ` +
      `and the stored output has ${converted.count}; replay the job`;
    return { error: { kind: 'profile', message } };
  }
  return converted;
}

/** Whether `when` references records or variables, and was written for a later version than `converted`. */
export function hasNewCondition({ when, steps }: ResponseSpec, converted: ProfileSpec): boolean {
  if (when === undefined || steps?.length || converted.responses.some((response) => response.when === when))
    return false;
  return /\b(records?|vars)\b/.test(when);
}

/**
 * Converts the job's input with `read` and `steps` of `current`. Resolves with `undefined` if they equal those of
 * `converted`, or cannot run without an error or a repeated side effect.
 */
export async function readCurrentRecords(
  converted: ProfileSpec,
  current: ProfileSpec,
  library: Library,
  job: JobContext,
): Promise<Converted | undefined> {
  const read = converted.read && converted.read.format !== current.read?.format ? converted.read : current.read;
  if (
    isDeepStrictEqual([converted.read, converted.steps], [read, current.steps]) ||
    hasStepCapability(current.steps, 'isVolatile')
  )
    return undefined;
  const reread = await rereadInput({ ...current, read }, library, job);
  return reread?.error ? undefined : reread;
}

/** Resolves with `undefined` if `spec` reads no records. */
async function rereadInput(
  { write: _write, acknowledge: _acknowledge, ...spec }: ProfileSpec,
  library: Library,
  job: JobContext,
): Promise<Converted | FailedConversion | undefined> {
  const outputFormat = new OutputFormat(spec);
  const stages = compileStages(spec, compileLibrarySteps(library, spec.steps), outputFormat, { keepsRecords: true });
  return (
    stages && new Converter(spec, outputFormat, stages, library).convert({ ...job, counters: createLocalCounters() })
  );
}
