// What a profile can do, derived from what its components declare and its expressions reference. Runs no user code.
import { referencesName, type Step } from '@yardmaster/profile';
import type { Json } from '@yardmaster/protocol';
import {
  findResponseConnector,
  getConnectorOptions,
  isProfileResponse,
  type ResponseSpec,
} from './connector-options.ts';
import { usesCounters } from './format-options.ts';
import { findTemplates, hasDataPlaceholder, TEMPLATE_NAMES } from './option-text.ts';
import type { ProfileSpec } from './profile-schema.ts';
import { hasStepCapability } from './step-schema.ts';

/** Whether a job of this profile runs no user code, increments no counter and has no effect outside the cluster. */
export function isSideEffectFree(spec: ProfileSpec): boolean {
  return (
    !spec.acknowledge &&
    !spec.onError &&
    !spec.duplicates &&
    !spec.responses.some(({ type }) => findResponseConnector(type)) &&
    !writesControlNumbers(spec) &&
    !runsCode(spec)
  );
}

/** Whether a job of this profile runs a module, or a step that may block the thread or have side effects. */
export function runsCode(spec: ProfileSpec): boolean {
  const { agent, claim, duplicates, keys = {}, responses } = spec;
  return (
    hasStepCapability(listAllSteps(spec), 'hasSideEffects') ||
    expressionsReference([claim?.when, duplicates?.key, ...Object.values(keys)], 'modules') ||
    templatesReference(agent as Json | undefined, 'modules') ||
    responses.some((response) => responseReferences(response, 'modules'))
  );
}

/** Whether converting the same input again may give another result, because data outside the job has changed. */
export function readsExternalData(spec: ProfileSpec): boolean {
  return runsCode(spec) || hasStepCapability(listAllSteps(spec), 'readsExternalData');
}

export function writesControlNumbers(spec: ProfileSpec): boolean {
  return [spec, ...spec.responses].some(({ write }) => usesCounters(write));
}

export function readsEarlierResponses(response: ResponseSpec): boolean {
  return responseReferences(response, 'responses');
}

function listAllSteps({ steps, responses }: ProfileSpec): Step[] {
  return [...steps, ...responses.flatMap((response) => response.steps ?? [])];
}

/** Covers the condition and the options of `response`, but not its steps. */
function responseReferences(response: ResponseSpec, name: string): boolean {
  return isProfileResponse(response)
    ? expressionsReference([response.when, ...Object.values(response.vars ?? {})], name) ||
        templatesReference(response.delay, name)
    : expressionsReference([response.when], name) || templatesReference(getConnectorOptions(response) as Json, name);
}

function expressionsReference(sources: (string | undefined)[], name: string): boolean {
  return sources.some((source) => source !== undefined && referencesName('expression', source, TEMPLATE_NAMES, name));
}

function templatesReference(options: Json | undefined, name: string): boolean {
  return findTemplates(options).some(
    ([, text]) => hasDataPlaceholder(text) && referencesName('template', text, TEMPLATE_NAMES, name),
  );
}
