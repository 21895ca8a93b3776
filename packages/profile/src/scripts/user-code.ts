import { compileFunction } from 'node:vm';
import { getErrorMessage } from '@yardmaster/protocol';
import { type Options, parse, type Program } from 'acorn';
import { helpers } from '../functions/functions.ts';
import { UNKNOWN_MARK } from '../functions/numbers.ts';
import { type EvaluationContext, ProfileError } from '../library.ts';
import { isNumber } from '../values/types.ts';
import { ScriptDecimal, toScriptValue } from './marshalling.ts';
import { EQUALITY_FUNCTION_NAME, isEqual, rewriteEquality } from './equality.ts';

/** Parses a script or a module without running it. */
export function parseCode(source: string, options: Partial<Options> = {}): Program {
  try {
    return parse(source, { ecmaVersion: 2023, sourceType: 'module', ...options });
  } catch (error) {
    const [, problem, line] = /^(.*) \((\d+):\d+\)$/s.exec(getErrorMessage(error)) ?? [];
    throw new ProfileError(problem ? `${problem}, in its line ${line}` : getErrorMessage(error));
  }
}

/** Compiles `body` into a strict-mode function. Stack frames show `label` and the line numbers of `body`. */
export function compileCode(label: string, parameters: string[], body: string): (...values: unknown[]) => unknown {
  const run = compileFunction(`'use strict';${rewriteEquality(body)}`, [EQUALITY_FUNCTION_NAME, ...parameters], {
    filename: label,
  });
  return (...values) => (run as (...values: unknown[]) => unknown)(isEqual, ...values);
}

/** Formats an error from user code with the innermost script or module line in its stack. */
export function formatScriptError(error: unknown): string {
  const frame =
    error instanceof Error ? /\n +at (?:.*\()?(script|module [^\s:]+):(\d+):\d+/.exec(error.stack ?? '') : null;
  return frame ? `${getErrorMessage(error)} (${frame[1]}, line ${frame[2]})` : getErrorMessage(error);
}

/** The helpers whose names occur in `source`. Each bound helper costs one closure per job. */
export function findHelperNames(source: string): string[] {
  const identifiers = new Set(source.match(/\w+/g));
  return [...helpers.keys()].filter((name) => identifiers.has(name));
}

/** Binds a helper to `context` for scripts and modules, where a failed lookup returns `undefined`. */
export function bindHelper(name: string, context: EvaluationContext): (...operands: unknown[]) => unknown {
  const { run, runOptional = run, parameters } = helpers.get(name)!;
  return (...operands) => {
    // `texts.map(number)` passes an index and the list as well.
    const isCallback = typeof operands[1] === 'number' && Array.isArray(operands[2]) && parameters[0] === 'value';
    const helperArguments = isCallback ? operands.slice(0, 1) : operands;
    // The provenance of a script's strings is unknown, so the input's decimal mark does not apply.
    const result = runOptional.apply(
      context,
      parameters[1] === 'mark?' ? [helperArguments[0], helperArguments[1] ?? UNKNOWN_MARK] : helperArguments,
    );
    if (name === 'decimal' && isNumber(result)) return new ScriptDecimal(result);
    // Other helpers return the script's own objects, whose identity must be preserved.
    return isNumber(result) || name === 'lookup' ? toScriptValue(result) : result;
  };
}
