import type { StepKinds } from '@yardmaster/profile';
import { createHttpStep, type PrepareOptions } from './http/step.ts';
import { createLookupStep, type ResolveOptions } from './sql/lookup-step.ts';

/** The steps that plugins have added. */
export const pluginSteps: StepKinds = {};

/** Creates the steps that call external systems. Validating a profile needs neither `resolve` nor `prepare`. */
export function createConnectorSteps(
  resolve: ResolveOptions = (_type, rawOptions) => rawOptions,
  prepare?: PrepareOptions,
): StepKinds {
  return { ...pluginSteps, lookup: createLookupStep(resolve), http: createHttpStep(prepare) };
}
