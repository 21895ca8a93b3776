import { createConnectorSteps } from '@yardmaster/connectors';
import {
  createStepSchema,
  getStepCapabilities,
  type Step,
  type StepCapabilities,
  type StepKinds,
} from '@yardmaster/profile';
import { z } from 'zod';
import { createCallStep } from '../conversion/call-step.ts';

/** The kinds that `@yardmaster/profile` does not define, without the connections and profiles that running them needs. */
function createStepKinds(): StepKinds {
  return { ...createConnectorSteps(), call: createCallStep() };
}

/** Whether any of `steps` has `capability`. */
export function hasStepCapability(steps: readonly Step[], capability: keyof StepCapabilities): boolean {
  const kinds = createStepKinds();
  return steps.some((step) => getStepCapabilities(step, kinds)[capability]);
}

export function createProfileStepSchema(): z.ZodType<Step> {
  return createStepSchema(createStepKinds());
}

// Built on first use, after plugins have registered their steps.
export const stepsSchema = z.array(z.lazy(createProfileStepSchema)).max(200);
