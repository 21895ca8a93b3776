import { parseNumber } from '@yardmaster/formats';
import { findClosestMatch } from '@yardmaster/protocol';
import type * as Tree from 'acorn';
import type { Callable, BuiltinImplementation } from '../functions/builtin.ts';
import { INPUT_DATE_FORMAT } from '../functions/dates.ts';
import { functions, methods } from '../functions/functions.ts';
import { UNKNOWN_MARK } from '../functions/numbers.ts';
import { type EvaluationContext, ProfileError } from '../library.ts';
import { callExport, readExport } from '../scripts/modules.ts';
import { ROUNDING_MODES } from '../values/arithmetic.ts';
import { asFormat, asZone } from '../values/calendar.ts';
import { attributeError } from '../values/errors.ts';
import { asChoice, asFields, asList, getMember } from '../values/types.ts';
import type { Presence, Emitter } from './emitter.ts';
import { type Node, getStaticPath, getPropertyName, getStaticKey, unwrapParentheses } from './ast.ts';

const FUNCTION_PARAMETER = /^(?:test|compute|compare)\??$/;

function findCallable(
  generator: Emitter,
  node: Node,
  kind: string,
  name: string,
  callables: ReadonlyMap<string, Callable>,
): Callable {
  const callable = callables.get(name);
  if (callable) return callable;
  const closestMatch = findClosestMatch(name, callables.keys());
  const other = kind === 'method' ? functions.get(name) : methods.get(name);
  const hint = other
    ? `write it as ${kind === 'method' ? '' : 'value.'}${other.signature}`
    : closestMatch
      ? `did you mean "${closestMatch}"?`
      : 'a script step or a module has all of JavaScript';
  throw generator.createError(node, `unknown ${kind} "${name}"; ${hint}`);
}

export function emitFunctionCall(
  generator: Emitter,
  node: Tree.CallExpression,
  name: string,
  presence: Presence,
): string {
  const callable = findCallable(generator, node, 'function', name, functions);
  const operands = emitArguments(generator, node, callable);
  generator.program.builtins.add(callable);
  if (callable.readsTables) generator.program.provenance.hasReadDerivedText = true;
  if (callable.parameters[1] === 'mark?' && operands.length === 1)
    operands.push(emitDecimalMark(generator, node.arguments[0]!));
  const lacksFormat = callable.parameters[1] === 'format?' && (operands[1] ?? 'null') === 'null';
  if (lacksFormat && emitDecimalMark(generator, node.arguments[0]!) === 'undefined')
    operands[1] = generator.program.addConstant(INPUT_DATE_FORMAT);
  const run = (presence !== 'required' && callable.runOptional) || callable.run;
  return emitCall(generator, node, run, node.arguments, operands);
}

export function emitMethodCall(
  generator: Emitter,
  node: Tree.CallExpression,
  name: string,
  receiver: Node,
  code: string,
): string {
  const callable = findCallable(generator, node, 'method', name, methods);
  const operands = emitArguments(generator, node, callable);
  if (callable.parameters[0] === 'number') operands.push(emitDecimalMark(generator, node.arguments[0]!));
  // `$1` and `$&` are expanded only in a literal replacement, never in one taken from data.
  const replacement = node.arguments[callable.parameters.indexOf('replacement')];
  if (replacement && replacement.type !== 'Literal' && replacement.type !== 'ArrowFunctionExpression') {
    operands[1] = `()=>${generator.emitText(replacement)}`;
  }
  return emitCall(generator, node, callable.run, [receiver, ...node.arguments], [code, ...operands]);
}

/**
 * Emits the decimal mark for parsing `wrapped`. The input's mark applies only to input fields: a decimal comma would
 * turn a code table's `1.085` into 1085.
 */
function emitDecimalMark(generator: Emitter, wrapped: Node): string {
  const node = unwrapParentheses(wrapped);
  const unknown = generator.program.addConstant(UNKNOWN_MARK);
  switch (node.type) {
    case 'Literal':
      return node.raw!.includes(',') ? unknown : '"."';
    case 'Identifier':
    case 'MemberExpression':
      return isInputValue(generator, node) ? 'undefined' : unknown;
    case 'ChainExpression':
      return emitDecimalMark(generator, node.expression);
    case 'LogicalExpression':
      return node.right.type === 'Literal' && !/[.,]/.test(node.right.raw!)
        ? emitDecimalMark(generator, node.left)
        : unknown;
    case 'CallExpression': {
      const { callee } = node;
      if (callee.type === 'Identifier' && callee.name === 'text' && node.arguments[0])
        return emitDecimalMark(generator, node.arguments[0]);
      if (callee.type !== 'MemberExpression') return unknown;
      if (getStaticKey(callee) === 'toFixed') return '"."';
      return getStaticKey(callee) === 'trim' ? emitDecimalMark(generator, callee.object) : unknown;
    }
    default:
      return unknown;
  }
}

/** Whether `wrapped` is the record, an item or a field of either, and contains only unmodified input text. */
export function isInputValue(generator: Emitter, wrapped: Node): boolean {
  const node = unwrapParentheses(wrapped);
  const { provenance } = generator.program;
  if (node.type === 'ChainExpression') return isInputValue(generator, node.expression);
  if (node.type === 'MemberExpression')
    return !provenance.isDerived(getStaticKey(node)) && isInputValue(generator, node.object);
  if (node.type !== 'Identifier') return false;
  return generator.names.local.has(node.name)
    ? !provenance.hasReadDerivedText
    : node.name === 'record' && !provenance.isDerived('');
}

/** Whether `node` yields unmodified input text, or no text that could be parsed as a number. */
export function preservesInputOrigin(generator: Emitter, node: Node): boolean {
  const inner = unwrapParentheses(node);
  if (inner.type === 'Literal') return typeof inner.value !== 'string' || !/\d[.,]\d/.test(inner.value);
  if (inner.type === 'CallExpression' && getStaticPath(inner.callee)?.join() === 'list' && inner.arguments[0]) {
    return preservesInputOrigin(generator, inner.arguments[0]);
  }
  return emitDecimalMark(generator, node) === 'undefined';
}

/** Emits a read or call of `modules.NAME.EXPORT`. */
export function emitModuleAccess(
  generator: Emitter,
  node: Tree.CallExpression | Tree.MemberExpression,
  path: string[],
): string {
  generator.program.provenance.hasReadDerivedText = generator.program.usesModules = true;
  if (node.type === 'MemberExpression') return emitCall(generator, node, createExportReader(path), [], []);
  const operands = node.arguments.map((argument) => generator.emitItem(argument));
  return emitCall(generator, node, createExportCaller(path), node.arguments, operands);
}

function createExportReader(path: string[]): BuiltinImplementation {
  return function (this: EvaluationContext) {
    return readExport(this.library, path);
  };
}

function createExportCaller(path: string[]): BuiltinImplementation {
  return function (this: EvaluationContext, ...operands) {
    return callExport(this.library, path, operands);
  };
}

function emitCall(
  generator: Emitter,
  node: Node,
  run: BuiltinImplementation,
  operands: Node[],
  codes: string[],
): string {
  // With a spread argument, runtime positions cannot be mapped to source operands.
  const namedOperands = operands.some((operand) => operand.type === 'SpreadElement') ? [] : operands;
  const site = {
    source: generator.getDisplaySource(node),
    operands: namedOperands.map((operand) => generator.getDisplaySource(operand)),
  };
  return generator.program.emitCall(run, site, codes);
}

function emitArguments(generator: Emitter, node: Tree.CallExpression, callable: Callable): string[] {
  const count = node.arguments.length;
  const hasSpread = node.arguments.some((argument) => argument.type === 'SpreadElement');
  if (
    hasSpread
      ? callable.maxArgumentCount !== Infinity
      : count < callable.minArgumentCount || count > callable.maxArgumentCount
  ) {
    throw generator.createError(node, `the arguments do not match ${callable.signature}`);
  }
  return node.arguments.map((argument, position) => {
    const parameter = callable.parameters[position] ?? '';
    if (argument.type === 'Literal' && typeof argument.value === 'string') {
      const constant = emitConstantArgument(generator, argument, parameter);
      if (constant) return constant;
    }
    const isArrow = argument.type === 'ArrowFunctionExpression';
    const takesFunction = FUNCTION_PARAMETER.test(parameter) || (parameter === 'replacement' && isArrow);
    return takesFunction
      ? emitCallback(generator, argument, parameter.startsWith('test'))
      : generator.emitItem(argument);
  });
}

/** Validates a string literal argument at compile time. Returns code only for a number, which is parsed once. */
function emitConstantArgument(generator: Emitter, node: Tree.Literal, parameter: string): string | undefined {
  try {
    const text = node.value as string;
    if (parameter === 'number') return generator.program.addConstant(parseNumber(text, '.'));
    if (parameter.startsWith('format')) asFormat(text, 0);
    if (parameter.startsWith('zone')) asZone(text, 0);
    if (parameter.startsWith('mode')) asChoice(text, 0, ROUNDING_MODES);
    return undefined;
  } catch (error) {
    throw new ProfileError(
      attributeError(error, {
        source: generator.getDisplaySource(node),
        operands: [`the ${parameter.replace('?', '')}`],
      }).message,
    );
  }
}

function emitCallback(generator: Emitter, wrapped: Node, isTest: boolean): string {
  const node = unwrapParentheses(wrapped);
  if (node.type === 'ArrowFunctionExpression') return emitArrowFunction(generator, node, isTest);
  // `map(number)` passes only the item: the index would be interpreted as the decimal mark.
  const path = getStaticPath(node) ?? [];
  const builtin = functions.get(path.join('.'));
  const run = path[0] === 'modules' ? createExportCaller(path) : builtin?.run;
  if (!run) throw generator.createError(node, 'this has to be a function, as in line => line.qty');
  const { program } = generator;
  program.usesModules ||= path[0] === 'modules';
  if (builtin) program.builtins.add(builtin);
  const isMarkUnknown = program.provenance.hasReadDerivedText && builtin?.parameters[1] === 'mark?';
  const operands = isMarkUnknown ? ['item', program.addConstant(UNKNOWN_MARK)] : ['item'];
  return `item=>${program.emitCall(run, { source: generator.getDisplaySource(node), operands: ['an item'] }, operands)}`;
}

function emitArrowFunction(generator: Emitter, node: Tree.ArrowFunctionExpression, isTest: boolean): string {
  if (node.body.type === 'BlockStatement' || node.async) {
    throw generator.createError(
      node,
      'the body has to be one expression; an object goes in parentheses, as in x => ({ a: x })',
    );
  }
  const enclosingNames = generator.names;
  const local = new Map(enclosingNames.local);
  const parameters = node.params.map((pattern) => {
    const code = generator.program.allocateVariable();
    bindPattern(generator, pattern, code, local);
    return code;
  });
  generator.names = { ...enclosingNames, local };
  const body = isTest ? generator.emitCondition(node.body) : generator.emitValue(node.body);
  generator.names = enclosingNames;
  return `(${parameters.join()})=>${body}`;
}

/** Adds each name in `pattern`, such as `[key, value]`, to `local` with the code that extracts it from `code`. */
function bindPattern(generator: Emitter, pattern: Node, code: string, local: Map<string, string>): void {
  const emitPart = (checkContainer: (value: unknown, position: number) => unknown, key: string | number): string =>
    generator.emitCheck((value) => getMember(checkContainer(value, 0), key), pattern, code);
  if (pattern.type === 'Identifier') {
    local.set(pattern.name, code);
  } else if (pattern.type === 'ArrayPattern') {
    pattern.elements.forEach(
      (element, index) => element && bindPattern(generator, element, emitPart(asList, index), local),
    );
  } else if (pattern.type === 'ObjectPattern') {
    for (const property of pattern.properties) {
      if (property.type === 'RestElement' || property.computed) throw createPatternError(generator, property);
      generator.program.keys.add(getPropertyName(property));
      bindPattern(generator, property.value, emitPart(asFields, getPropertyName(property)), local);
    }
  } else {
    throw createPatternError(generator, pattern);
  }
}

function createPatternError(generator: Emitter, pattern: Node): Error {
  return generator.createError(pattern, 'a parameter is a name, [a, b] or { a, b }');
}
