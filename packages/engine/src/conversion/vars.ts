import { DataError, parseJson, stringifyJson } from '@yardmaster/formats';
import type { StepScope } from '@yardmaster/profile';
import type { InputInfo } from '@yardmaster/protocol';
import type { Converted, JobContext } from './conversion.ts';

/** Every job of a chain stores the variables. */
const MAX_VARS_BYTES = 16 * 1024;
/** A longer value is unlikely to be a destination, and is not worth storing twice. */
const MAX_ALTERNATIVE_LENGTH = 1024;
const NONE: Vars = Object.freeze({});

export type Vars = Readonly<Record<string, unknown>>;

export function parseVars(info: InputInfo | undefined): Vars {
  return info?.vars === undefined ? NONE : (parseJson(info.vars) as Vars);
}

export function stringifyVars(vars: Vars): string {
  const text = stringifyJson(vars);
  if (Buffer.byteLength(text) <= MAX_VARS_BYTES) return text;
  throw new DataError('the variables have more than 16 KB as JSON; keep larger values in the records');
}

export function getAlternativeVars(info: InputInfo | undefined): Vars {
  return info?.alternativeVars ? (parseJson(info.alternativeVars) as Vars) : NONE;
}

/** `InputInfo.alternativeVars` after the steps that ran in `scope`. */
export function collectAlternativeVars(
  { vars, varSamples }: StepScope,
  info: InputInfo | undefined,
): string | undefined {
  const alternatives = new Map(Object.entries(getAlternativeVars(info)));
  for (const samples of varSamples?.values() ?? []) {
    for (const [name, values] of samples) {
      alternatives.delete(name);
      if (values.length === 1) continue;
      const other = values[stringifyJson(values[0]) === stringifyJson(vars![name] ?? null) ? 1 : 0];
      if (stringifyJson(other).length <= MAX_ALTERNATIVE_LENGTH) alternatives.set(name, other);
    }
  }
  return stringifyAlternatives([...alternatives]);
}

/** `InputInfo.alternativeVars` after the variables `names` have been reassigned. */
export function omitAlternativeVars(info: InputInfo, names: string[]): string | undefined {
  return stringifyAlternatives(Object.entries(getAlternativeVars(info)).filter(([name]) => !names.includes(name)));
}

function stringifyAlternatives(entries: [string, unknown][]): string | undefined {
  return entries.length > 0 ? stringifyJson(Object.fromEntries(entries)) : undefined;
}

/** Returns `job` with the variables that its steps have set, for planning its responses. */
export function applyStepVars(job: JobContext, { vars, alternativeVars }: Converted): JobContext {
  return vars === undefined ? job : { ...job, info: { ...job.info, vars, alternativeVars } };
}
