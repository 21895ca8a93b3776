import { DataError } from '@yardmaster/formats';
import {
  type CompiledSteps,
  compileTree,
  DROP,
  ExpressionError,
  ProfileError,
  type StepKind,
  type StepScope,
  mergeFields,
} from '@yardmaster/profile';
import { z } from 'zod';
import { isStreamed } from './maybe-promise.ts';

const MAX_DEPTH = 10;

const schema = z
  .strictObject({
    profile: z.string().min(1).describe('The profile whose steps run. Its formats and responses are not used.'),
    input: z.unknown().optional().describe('The record that they get, written as in `map`. By default, this record.'),
    into: z
      .string()
      .min(1)
      .optional()
      .describe("The field that gets the result. Without it, the result's fields join the record's."),
    missing: z
      .enum(['fail', 'null', 'drop'])
      .default('fail')
      .describe('If those steps drop their record: this record fails, gets `null`, or is dropped.'),
  })
  .describe("Adds what another profile's steps make of a value to each record. Steps that split or group give a list.");

/** `getProfileSteps` may be omitted for validation, which does not resolve other profiles. */
export function createCallStep(getProfileSteps?: (profile: string) => CompiledSteps): StepKind<typeof schema> {
  return {
    schema,
    fields: 'unknown',
    // The called profile's steps are not known until they run.
    sideEffects: true,
    setsVars: true,
    compile({ profile, input, into, missing }, compiler) {
      const buildInput = compileTree(compiler, input ?? 'record', ['input']);
      let steps: CompiledSteps | undefined;
      return {
        kind: 'await',
        start(context) {
          const scope = context.scope!;
          const callers = [...(scope.callers ?? []), profile];
          if (callers.length > MAX_DEPTH) {
            throw new ProfileError(
              `call: profiles call each other more than ${MAX_DEPTH} deep: ${callers.join(' -> ')}`,
            );
          }
          const calledSteps = (steps ??= getProfileSteps!(profile));
          return async (record) => {
            const results = await runCalledSteps(calledSteps, buildInput(record, context), {
              ...scope,
              callers,
              varSamples: undefined,
            });
            if (calledSteps.splits || results.length > 0)
              return mergeFields(record, calledSteps.splits ? results : results[0], into);
            if (missing === 'fail')
              throw new ExpressionError(`${profile} gave no record; to allow that, set "missing"`);
            return missing === 'drop' ? DROP : mergeFields(record, null, into);
          };
        },
      };
    },
  };
}

async function runCalledSteps(steps: CompiledSteps, record: unknown, scope: StepScope): Promise<unknown[]> {
  try {
    const result = steps.start(scope).push({ records: [record], placeOf: () => ({ text: 'its input' }) }, true);
    if (!isStreamed(result)) return result;
    const batches: unknown[][] = [];
    for await (const batch of result) batches.push(batch);
    return batches.flat();
  } catch (error) {
    throw error instanceof DataError ? new ExpressionError(`${scope.callers!.at(-1)}, ${error.reason}`) : error;
  }
}
