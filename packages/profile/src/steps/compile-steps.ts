import type { ReadContext } from '@yardmaster/formats';
import type { Reference } from '../expressions/emitter.ts';
import { TextProvenance } from '../expressions/text-provenance.ts';
import { type Library, ProfileError, type StepScope } from '../library.ts';
import { type Run, type RunOptions, StepRun } from './run.ts';
import type { Stage, StepKind } from './step.ts';
import { type CompiledStep, compileStep, type Step, type StepKinds } from './steps.ts';

export interface CompiledSteps {
  /** The input fields that the steps reference. With `exhaustive`, no other field can reach the output. */
  fields: ReadContext['fields'];
  /** The records keep the input's fields, so tabular output can preserve their order and names. */
  keepsFields: boolean;
  /** No step adds derived text to the records. */
  keepsText: boolean;
  /** A `split` or `group` makes the output a list, even of one document. */
  splits: boolean;
  /** `Run.push` may return an async iterable. */
  isAsync: boolean;
  /** Records are independent and have no side effects, so they can be processed on any thread. */
  stateless: boolean;
  start(scope: StepScope, options?: RunOptions): Run;
}

/**
 * Compiles schema-validated `steps`. `hasPrecedingSteps` means that other steps have already processed the records.
 * Runs no user code.
 */
export function compileSteps(
  steps: readonly Step[],
  library: Library,
  additionalKinds: StepKinds = {},
  hasPrecedingSteps = false,
): CompiledSteps {
  let provenance = new TextProvenance(hasPrecedingSteps);
  const compiled = steps.map((step) => {
    const compiledStep = compileStep(step, additionalKinds, provenance);
    const { into } =
      compiledStep.kind.fields === 'unknown' ? (Object(step[compiledStep.name]) as { into?: string }) : {};
    if (compiledStep.name !== 'vars')
      provenance = provenance.withDerivedFields(
        compiledStep.kind.fields === 'unknown' ? new Set([into]) : compiledStep.compiler.makes,
      );
    return compiledStep;
  });
  for (const [index, { name, compiler }] of compiled.entries()) {
    const [problem] = compiler.problems;
    if (problem) throw new ProfileError(`step ${index + 1} (${[name, ...problem.path].join('.')}): ${problem.message}`);
  }
  const stages = compiled.map(({ stage }) => stage);
  const hasScript = stages.some(({ kind }) => kind === 'await');
  // While one record awaits a script, the next must not change the variables that the script will read.
  const isSequential = hasScript && /\bvars\b/.test(JSON.stringify(steps));
  const plan = {
    stages: isSequential ? stages.map(toAsyncStage) : stages,
    isSequential,
    names: compiled.map(({ name }) => name),
    hasScript,
    hasBufferStage: stages.some(({ kind }) => kind === 'hold'),
  };
  return {
    fields: collectInputFields(compiled),
    keepsFields: compiled.every(({ kind }) => kind.fields === 'kept'),
    keepsText: !provenance.isDerived(undefined),
    splits: compiled.some(({ kind }) => kind.splits),
    isAsync: plan.hasScript || plan.hasBufferStage,
    stateless: compiled.every(({ kind, compiler }) => kind.stateless && !compiler.program.usesModules),
    start: (scope, options) => new StepRun(plan, { library, scope, numbers: undefined }, options),
  };
}

function toAsyncStage(stage: Stage): Stage {
  if (stage.kind !== 'each') return stage;
  return { kind: 'await', start: (context) => async (record) => stage.apply(record, context) };
}

/** Collects the referenced input fields, up to the first step that replaces all of them. */
function collectInputFields(steps: CompiledStep[]): ReadContext['fields'] {
  const required = new Set<string>();
  const optional = new Set<string>();
  const additionalKinds = new Set<string>();
  let fieldEffect: StepKind['fields'] = 'kept';
  let usesFullRecord = false;
  for (const { kind, compiler } of steps) {
    const references = compiler.references.filter(({ name }) => name === 'record');
    usesFullRecord ||= references.some(({ member }) => member === undefined);
    // After a group, any name may be that of an input field, as in `line => line.qty`.
    const fieldReferences: Pick<Reference, 'member' | 'optional'>[] =
      fieldEffect === 'nested'
        ? [...compiler.program.keys].filter((key) => key !== 'length').map((member) => ({ member, optional: true }))
        : references;
    for (const { member, optional: isOptional } of fieldReferences) {
      if (member !== undefined && !additionalKinds.has(member))
        (isOptional || fieldEffect !== 'kept' ? optional : required).add(member);
    }
    for (const name of compiler.adds) additionalKinds.add(name);
    if (kind.fields === 'replaced' && !usesFullRecord) {
      fieldEffect = 'replaced';
      break;
    }
    // A step that uses the entire record, as in `...record`, may forward any of its fields.
    if (fieldEffect !== 'nested' && kind.fields !== 'kept')
      fieldEffect = kind.fields === 'nested' ? 'nested' : 'unknown';
  }
  return {
    required: [...required],
    optional: [...optional].filter((name) => !required.has(name)),
    exhaustive: fieldEffect === 'replaced',
  };
}
