import { createConnectorSteps } from '@yardmaster/connectors';
import { type CompiledSteps, compileSteps, ProfileError, type Step } from '@yardmaster/profile';
import type { AgentSpec } from '../definitions/connector-options.ts';
import { formatSuggestion } from '../definitions/issues.ts';
import { createCallStep } from './call-step.ts';
import type { Library } from './conversion.ts';
import { withErrorContext } from './job-error.ts';
import { resolveAgentOptions, mergeConnectionOptions } from './options.ts';
import { compileOptions } from './templates.ts';

/** Compiles `steps`, including the kinds that use connections, secrets and other profiles. */
export function compileLibrarySteps(library: Library, steps: readonly Step[], isContinuation = false): CompiledSteps {
  const connectorStepKinds = createConnectorSteps(
    (type, rawOptions) => resolveAgentOptions({ agent: { ...rawOptions, type } }, library),
    (rawOptions, templates, names) => {
      const connector = rawOptions as AgentSpec;
      const options = compileOptions(
        mergeConnectionOptions(connector, library),
        templates,
        connector.type,
        library,
        names,
      );
      return (values) => options.render(values);
    },
  );
  const call = createCallStep((name) => {
    const spec = library.profiles?.get(name)?.spec;
    if (spec) return withErrorContext(`call of ${name}`, () => compileLibrarySteps(library, spec.steps, true));
    throw new ProfileError(
      `call: there is no profile "${name}"${formatSuggestion(name, [...(library.profiles?.keys() ?? [])])}`,
    );
  });
  return compileSteps(steps, library, { ...connectorStepKinds, call }, isContinuation);
}
