import { createLineLocation, parseJson, stringifyJson } from '@yardmaster/formats';
import { compileExpression, compileSteps, createStepSchema } from './index.ts';

const stepSchema = createStepSchema({});

export function createLibrary({ tables = {}, modules = {} } = {}) {
  return { tables: new Map(Object.entries(tables)), modules: new Map(Object.entries(modules)) };
}

/** Evaluates `source` against the JSON `record`. Returns exact JSON, so that tests compare every digit. */
export function evaluate(source, record = '{}', library = createLibrary()) {
  return stringifyJson(compileExpression(source, ['record'], library).evaluate({ record: parseJson(record) }));
}

export function compile(steps, library = createLibrary()) {
  return compileSteps(
    steps.map((step) => stepSchema.parse(step)),
    library,
  );
}

/** Runs `records` through `steps` in batches of `size`. The record at index 0 is located on line 1. */
export async function convert(steps, records, { library, size = 2, scope, ...options } = {}) {
  const run = compile(steps, library).start(
    { input: { name: 'in.csv' }, job: { id: '7' }, log() {}, ...scope },
    options,
  );
  const output = [];
  for (let start = 0; start <= records.length; start += size) {
    const batch = {
      records: records.slice(start, start + size),
      placeOf: (index) => createLineLocation(start + index + 1),
    };
    const result = run.push(batch, start + size > records.length);
    for await (const part of Array.isArray(result) ? [result] : result) for (const record of part) output.push(record);
  }
  return output;
}

/** The schema errors of `step`, each as `path: message`. */
export function getStepErrors(step) {
  return (stepSchema.safeParse(step).error?.issues ?? []).map(({ path, message }) => `${path.join('.')}: ${message}`);
}
