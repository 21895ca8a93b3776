export {
  checkExpression,
  checkTemplate,
  compileExpression,
  compileTemplate,
  referencesName,
  type Escape,
  type Expression,
  type Template,
  type Usage,
  type UsageMap,
  type Values,
} from './expressions/expression.ts';
export { checkTable } from './functions/code-tables.ts';
export { describeFunctions, type FunctionEntry } from './functions/functions.ts';
export { type Library, ProfileError, type StepScope } from './library.ts';
export { checkModule, isCommand, createModulesProxy } from './scripts/modules.ts';
export { formatScriptError } from './scripts/user-code.ts';
export { type CompiledSteps, compileSteps } from './steps/compile-steps.ts';
export type { Run, RunOptions } from './steps/run.ts';
export { compileTree } from './steps/field-tree.ts';
export { DROP, type StepKind } from './steps/step.ts';
export {
  getStepCapabilities,
  type Step,
  type StepCapabilities,
  type StepKinds,
  resolveStepScalar,
  createStepSchema,
} from './steps/steps.ts';
export { ExpressionError } from './values/errors.ts';
export { applyChange, createLocalState, validateStateKey, normalizeStateJson, filterExpired } from './state/changes.ts';
export { mergeFields } from './steps/mapping.ts';
