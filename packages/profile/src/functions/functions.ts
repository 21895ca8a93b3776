import { type Builtin, indexByName } from './builtin.ts';
import { lookup } from './code-tables.ts';
import { dateHelpers } from './dates.ts';
import { listFunctions, listHelpers, listMethods } from './lists.ts';
import { numberFunctions, numberHelpers, numberMethods } from './numbers.ts';
import { textFunctions, textHelpers, textMethods } from './strings.ts';

/** Yardmaster's own functions, also available to scripts and modules. */
export const helpers = indexByName([...numberHelpers, ...textHelpers, ...dateHelpers, ...listHelpers, lookup]);

/** Exact, type-checked replacements for standard JavaScript functions. */
const standardFunctions = [...numberFunctions, ...textFunctions, ...listFunctions];

export const functions = indexByName([...helpers.values(), ...standardFunctions]);

export const methods = indexByName([...textMethods, ...listMethods, ...numberMethods]);

export interface FunctionEntry {
  kind: 'helper' | 'function' | 'method';
  name: string;
  signature: string;
  /** Markdown. */
  description: string;
}

function describeBuiltins(kind: FunctionEntry['kind'], builtins: Iterable<Builtin>): FunctionEntry[] {
  return [...indexByName([...builtins]).values()].map(({ name, parameters, description }) => ({
    kind,
    name,
    signature: `${name}(${parameters.join(', ')})`,
    description,
  }));
}

/** Lists everything that an expression can call, for the reference and editor completion. */
export function describeFunctions(): FunctionEntry[] {
  return [
    ...describeBuiltins('helper', helpers.values()),
    ...describeBuiltins('function', standardFunctions),
    ...describeBuiltins('method', methods.values()),
  ];
}
