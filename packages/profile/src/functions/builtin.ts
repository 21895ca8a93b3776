import type { EvaluationContext } from '../library.ts';
import { getElementText, isBlank } from '../values/types.ts';

export type BuiltinImplementation = (this: EvaluationContext, ...operands: unknown[]) => unknown;

/** A helper, method or standard JavaScript function that expressions can call. */
export interface Builtin {
  /**
   * Shown in the reference, and parsed for the name and arity: `name(a, b?, ...c): text`. With `: text`, `+`
   * concatenates the result. A parameter named `test`, `compute` or `compare` is an arrow function, and the body of a
   * `test` is a condition.
   */
  signature: string;
  description: string;
  /** For a method, the first operand is the receiver. */
  run: BuiltinImplementation;
  /** Replaces `run` where the expression accepts `undefined`, as on the left of `??`. */
  runOptional?: BuiltinImplementation;
  /** The same operands may give another result on each call. */
  isVolatile?: boolean;
  readsTables?: boolean;
}

export interface Callable extends Builtin {
  name: string;
  parameters: string[];
  minArgumentCount: number;
  maxArgumentCount: number;
  returnsText: boolean;
}

export function indexByName(builtins: readonly Builtin[]): ReadonlyMap<string, Callable> {
  return new Map(
    builtins.map((builtin) => {
      const [, name, list, result] = /^([\w.]+)\((.*)\)(: text)?$/.exec(builtin.signature)!;
      const parameters = list ? list.split(', ') : [];
      const minArgumentCount = parameters.filter((parameter) => /^\w+$/.test(parameter)).length;
      const maxArgumentCount = list!.includes('...') ? Infinity : parameters.length;
      return [
        name!,
        { ...builtin, name: name!, parameters, minArgumentCount, maxArgumentCount, returnsText: result !== undefined },
      ];
    }),
  );
}

/** Wraps `convert` so that a blank first operand returns `null`, and a missing one `undefined`, for use with `??`. */
export function skipBlank(convert: BuiltinImplementation): BuiltinImplementation {
  return function (first, second, third, fourth) {
    const value = getElementText(first);
    if (isBlank(value)) return value === undefined ? undefined : null;
    return convert.call(this, value, second, third, fourth);
  };
}
