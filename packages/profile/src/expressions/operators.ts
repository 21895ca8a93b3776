import type * as Tree from 'acorn';
import { functions, methods } from '../functions/functions.ts';
import { add, divide, multiply, negate, power, remainder, subtract } from '../values/arithmetic.ts';
import { compare, equals } from '../values/comparison.ts';
import { OperandError, type CallSite } from '../values/errors.ts';
import { FRACTION_OPERATORS, negateFraction, roundFraction } from '../values/fractions.ts';
import { asNumber, isFields, isNumber, toText } from '../values/types.ts';
import type { Emitter } from './emitter.ts';
import { assertNoUnquotedDate } from './syntax.ts';
import { type Node, getStaticPath, getStaticKey, unwrapParentheses } from './ast.ts';

type Operator = (left: unknown, right: unknown) => unknown;

const OPERATORS: Partial<Record<Tree.BinaryOperator, Operator>> = {
  '+': addNumbers,
  '-': subtract,
  '*': multiply,
  '/': divide,
  '%': remainder,
  '**': power,
  '==': equals,
  '===': equals,
  '!=': (left, right) => !equals(left, right),
  '!==': (left, right) => !equals(left, right),
  '<': (left, right) => compare(left, right) < 0,
  '<=': (left, right) => compare(left, right) <= 0,
  '>': (left, right) => compare(left, right) > 0,
  '>=': (left, right) => compare(left, right) >= 0,
  in: hasField,
};

function addNumbers(left: unknown, right: unknown): unknown {
  if (typeof left === 'string' && typeof right === 'string') {
    const hint = 'to add, give it a type under read.columns or convert it with number(); to join, use text() or `${…}`';
    throw new OperandError(0, left, `, and + joins only where one side is written as text; ${hint}`);
  }
  return add(left, right);
}

function hasField(key: unknown, fields: unknown): boolean {
  if (isFields(fields)) return Object.hasOwn(fields, toText(key, 0));
  throw new OperandError(1, fields, ', and "in" looks for a field of an object; search a list or text with includes()');
}

export function emitBinary(generator: Emitter, node: Tree.BinaryExpression): string {
  const { operator, left, right } = node;
  assertNoUnquotedDate(generator.getSource(node));
  const nullishLiteral =
    operator.startsWith('==') || operator.startsWith('!=')
      ? (getNullishLiteral(left) ?? getNullishLiteral(right))
      : undefined;
  if (nullishLiteral) {
    const presence = nullishLiteral === 'undefined' ? 'optional' : operator.length === 2 ? 'probe' : 'required';
    return `(${generator.emitValue(left, presence)}${operator}${generator.emitValue(right, presence)})`;
  }
  if (operator === '+' && isStaticallyText(node)) return `(${generator.emitText(left)}+${generator.emitText(right)})`;
  if (containsDivision(node) && (containsDivision(left) || containsDivision(right)))
    return generator.emitCheck(roundFraction, node, emitFraction(generator, node));
  const run = OPERATORS[operator];
  if (!run) {
    const hint = { '&': '; "and" is &&', '|': '; "or" is ||', '^': '; a power is **' }[operator as string] ?? '';
    throw generator.createError(node, `expressions have no operator ${operator}${hint}`);
  }
  const key = operator === 'in' && left.type === 'Literal' ? String(left.value) : undefined;
  const rightCode = (key !== undefined && generator.outer(right, key, 'optional')) || generator.emitValue(right);
  return generator.program.emitCall(run, getCallSite(generator, node), [generator.emitValue(left), rightCode]);
}

function getCallSite(generator: Emitter, node: Tree.BinaryExpression): CallSite {
  return {
    source: generator.getDisplaySource(node),
    operands: [generator.getDisplaySource(node.left), generator.getDisplaySource(node.right)],
  };
}

/** Whether `wrapped` is a formula of `+`, `-`, `*` and `/` that contains a division. */
function containsDivision(wrapped: Node): boolean {
  const node = unwrapParentheses(wrapped);
  if (node.type === 'UnaryExpression') return node.operator === '-' && containsDivision(node.argument);
  if (node.type !== 'BinaryExpression' || !FRACTION_OPERATORS[node.operator]) return false;
  return (
    node.operator === '/' || ((containsDivision(node.left) || containsDivision(node.right)) && !isStaticallyText(node))
  );
}

/** Emits a subformula whose quotients stay unrounded fractions. */
function emitFraction(generator: Emitter, wrapped: Node): string {
  const node = unwrapParentheses(wrapped);
  if (!containsDivision(node)) return generator.emitValue(node);
  return generator.withDepthLimit(() => {
    if (node.type === 'UnaryExpression')
      return generator.emitCheck(negateFraction, node.argument, emitFraction(generator, node.argument));
    const binary = node as Tree.BinaryExpression;
    assertNoUnquotedDate(generator.getSource(binary));
    const operands = [emitFraction(generator, binary.left), emitFraction(generator, binary.right)];
    return generator.program.emitCall(FRACTION_OPERATORS[binary.operator]!, getCallSite(generator, binary), operands);
  });
}

export function emitUnary(generator: Emitter, node: Tree.UnaryExpression): string {
  const { operator, argument } = node;
  switch (operator) {
    case '!':
      return generator.emitCondition(node);
    case '-':
      return generator.emitCheck(negate, argument, generator.emitValue(argument));
    case '+':
      return generator.emitCheck((value) => asNumber(value, 0), argument, generator.emitValue(argument));
    case 'typeof': {
      const code = generator.emitValue(argument, 'optional');
      return generator.emitCheck((value) => (isNumber(value) ? 'number' : typeof value), argument, code);
    }
    default:
      throw generator.createError(node, `expressions have no operator ${operator}`);
  }
}

function getNullishLiteral(wrapped: Node): 'null' | 'undefined' | undefined {
  const node = unwrapParentheses(wrapped);
  if (node.type === 'Literal' && node.raw === 'null') return 'null';
  return node.type === 'Identifier' && node.name === 'undefined' ? 'undefined' : undefined;
}

/**
 * Whether the syntax proves that `wrapped` is not a number, so that data never decides between concatenation and
 * addition.
 */
function isStaticallyText(wrapped: Node): boolean {
  const node = unwrapParentheses(wrapped);
  switch (node.type) {
    case 'Literal':
      return typeof node.value === 'string';
    case 'TemplateLiteral':
      return true;
    case 'BinaryExpression':
      return node.operator === '+' && (isStaticallyText(node.right) || isStaticallyText(node.left));
    case 'ConditionalExpression':
      return isStaticallyText(node.consequent) && isStaticallyText(node.alternate);
    case 'LogicalExpression':
      return isStaticallyText(node.left) && isStaticallyText(node.right);
    case 'ChainExpression':
      return isStaticallyText(node.expression);
    case 'CallExpression': {
      const { callee } = node;
      const path = getStaticPath(callee) ?? [];
      const method = callee.type === 'MemberExpression' && path[0] !== 'modules' ? getStaticKey(callee) : undefined;
      return (functions.get(path.join('.')) ?? methods.get(method ?? ''))?.returnsText ?? false;
    }
    default:
      return false;
  }
}
