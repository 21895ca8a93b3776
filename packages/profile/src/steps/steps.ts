import { z } from 'zod';
import type { TextProvenance } from '../expressions/text-provenance.ts';
import { distinct } from './distinct.ts';
import { group } from './group.ts';
import { filter, map, set, split } from './mapping.ts';
import { script } from './script.ts';
import { sort } from './sort.ts';
import { type Path, StepCompiler } from './step-compiler.ts';
import type { Stage, StepKind } from './step.ts';
import { validate } from './validate.ts';
import { vars } from './vars.ts';

export type StepKinds = Record<string, StepKind>;

const builtinKinds: StepKinds = { filter, map, set, split, script, group, sort, distinct, validate, vars };

/** Options that contain literal values instead of expressions. */
const LITERAL_OPTIONS = new Set(['validate.schema', 'group.adjacent', 'http.tls']);

/** One step: an object whose only key is its kind. */
export type Step = Record<string, unknown>;

/** `additionalKinds` are the step kinds defined by dependent packages. */
export function createStepSchema(additionalKinds: StepKinds): z.ZodType<Step> {
  const kinds = { ...builtinKinds, ...additionalKinds };
  return z
    .strictObject(Object.fromEntries(Object.entries(kinds).map(([name, { schema }]) => [name, schema.optional()])))
    .superRefine(
      (step, context) => {
        const [name, second] = Object.keys(step);
        if (name === undefined) return context.addIssue(`a step is one of ${Object.keys(kinds).join(', ')}`);
        if (second !== undefined) {
          return context.addIssue(`${name} and ${second} are two steps; start each with its own "- "`);
        }
        for (const { path, message } of compileStep(step, additionalKinds).compiler.problems) {
          context.addIssue({ code: 'custom', path: [name, ...path], message });
        }
      },
      { when: ({ issues }) => issues.length === 0 },
    );
}

/**
 * Resolves a non-string YAML scalar to its parsed `value` or, for an expression, its `source` text: YAML parses `0100`
 * as 100. `path` is relative to one step, as in `['map', 'id']`.
 */
export function resolveStepScalar(path: Path, value: unknown, source: string): unknown {
  const option = path.slice(0, 2).join('.');
  return path.includes('$const') || LITERAL_OPTIONS.has(option) ? value : source;
}

export interface CompiledStep {
  name: string;
  kind: StepKind;
  stage: Stage;
  compiler: StepCompiler;
}

export function compileStep(step: Step, additionalKinds: StepKinds, provenance?: TextProvenance): CompiledStep {
  const [name, options] = Object.entries(step)[0]!;
  const kind = (builtinKinds[name] ?? additionalKinds[name])!;
  const compiler = new StepCompiler(provenance);
  const compiled = { name, kind, stage: kind.compile(options, compiler), compiler };
  capabilitiesByStep.set(step, collectCapabilities(compiled));
  return compiled;
}

/** What a step's kind declares, combined with what its expressions use. */
export interface StepCapabilities {
  /** Another attempt may give other records. */
  isVolatile: boolean;
  hasSideEffects: boolean;
  readsExternalData: boolean;
  readsTables: boolean;
  setsVars: boolean;
  splits: boolean;
}

/** Filled by `compileStep`, which validation calls, so the steps of a parsed profile are not compiled again. */
const capabilitiesByStep = new WeakMap<Step, StepCapabilities>();

/** `step` is schema-validated. Runs no user code. */
export function getStepCapabilities(step: Step, additionalKinds: StepKinds): StepCapabilities {
  return capabilitiesByStep.get(step) ?? collectCapabilities(compileStep(step, additionalKinds));
}

function collectCapabilities({ kind, compiler: { program, references } }: CompiledStep): StepCapabilities {
  const builtins = [...program.builtins];
  const hasSideEffects = kind.sideEffects === true || program.usesModules;
  const readsExternalData = hasSideEffects || kind.readsExternalData === true;
  return {
    isVolatile:
      !kind.deterministic ||
      readsExternalData ||
      builtins.some(({ isVolatile }) => isVolatile) ||
      references.some(({ name }) => name === 'job'),
    hasSideEffects,
    readsExternalData,
    readsTables: builtins.some(({ readsTables }) => readsTables),
    setsVars: kind.setsVars === true,
    splits: kind.splits === true,
  };
}
