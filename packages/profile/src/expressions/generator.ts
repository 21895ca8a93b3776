import { parseExactNumber } from '@yardmaster/formats';
import { getErrorMessage, findClosestMatch } from '@yardmaster/protocol';
import type * as Tree from 'acorn';
import { functions } from '../functions/functions.ts';
import { ProfileError } from '../library.ts';
import { truncateText } from '../values/errors.ts';
import {
  asFields,
  asList,
  requireRecordValue,
  requireDefined,
  toText,
  isTruthy,
  asCondition,
} from '../values/types.ts';
import { emitChain } from './access.ts';
import type { Emitter, Names, Presence, Reference } from './emitter.ts';
import { emitBinary, emitUnary } from './operators.ts';
import type { Program } from './program.ts';
import { formatConstantHint } from './syntax.ts';
import { emitKey, type Node, getStaticPath, getPropertyName, unwrapParentheses } from './ast.ts';

const MAX_NESTING = 200;

const UNSUPPORTED_SYNTAX_MESSAGES: Partial<Record<Node['type'], string>> = {
  AssignmentExpression: 'an expression cannot assign; compare with ===, or change a field with the step set',
  UpdateExpression: 'an expression cannot assign; add with +, or total a list with sum()',
  SequenceExpression: 'a comma is not allowed here; decimals are written with a point, and lists in [ ]',
  NewExpression: 'an expression cannot use new; for dates there are date(), dateTime() and now()',
  ArrowFunctionExpression: 'a function can only be the argument of a call such as map() or filter()',
  FunctionExpression: 'write the function as an arrow with one expression, as in line => line.qty',
};

/** Translates the AST of one expression into JavaScript with exact, type-checked operators. */
export class CodeGenerator implements Emitter {
  private depth = 0;
  readonly program: Program;
  readonly #source: string;
  names: Names;
  readonly #references: Reference[];

  constructor(program: Program, source: string, names: Names, references: Reference[]) {
    this.program = program;
    this.#source = source;
    this.names = names;
    this.#references = references;
  }

  /** Emits a value, with a check that a record can store it. */
  emitResult(node: Node): string {
    const code = this.emitValue(node);
    return this.emitCheck(getStaticPath(node) ? requireDefined : requireRecordValue, node, code);
  }

  /** Emits a top-level condition, such as a filter. */
  emitPredicate(node: Node): string {
    const inner = unwrapParentheses(node);
    return inner.type === 'LogicalExpression' && inner.operator !== '??'
      ? this.emitCondition(inner)
      : this.emitCheck(asCondition, node, this.emitValue(node));
  }

  /** Emits a value converted to a string. */
  emitText(node: Node): string {
    return this.emitCheck((value) => toText(value, 0), node, this.emitValue(node));
  }

  /** Emits a boolean. `guarded` is the source text whose evaluation depends on it. */
  emitCondition(wrapped: Node, guarded = ''): string {
    const node = unwrapParentheses(wrapped);
    if (node.type === 'UnaryExpression' && node.operator === '!') {
      return this.withDepthLimit(() => `(!${this.emitCondition(node.argument, guarded)})`);
    }
    if (node.type !== 'LogicalExpression' || node.operator === '??') {
      return this.emitTruthTest(node, this.emitValue(node, 'probe'), guarded);
    }
    const { left, operator, right } = node;
    const guardedByLeft = `${this.getSource(right)} ${guarded}`;
    return this.withDepthLimit(
      () => `(${this.emitCondition(left, guardedByLeft)}${operator}${this.emitCondition(right, guarded)})`,
    );
  }

  emitValue(node: Node, presence: Presence = 'required'): string {
    return this.withDepthLimit(() => this.emitNode(unwrapParentheses(node), presence));
  }

  /** Emits one array element or call argument, which may be a spread. */
  emitItem(node: Node): string {
    if (node.type !== 'SpreadElement') return this.emitValue(node);
    return `...${this.emitCheck((value) => asList(value, 0), node.argument, this.emitValue(node.argument))}`;
  }

  emitCheck(check: (value: unknown) => unknown, node: Node, code: string): string {
    return this.program.emitCheck(check, this.getDisplaySource(node), code);
  }

  /** Records a reference to an outer name and returns its code. Returns undefined for any other node. */
  outer(node: Node, member: string | undefined, presence: Presence): string | undefined {
    if (node.type !== 'Identifier' || this.names.local.has(node.name)) return undefined;
    const code = this.names.outer.get(node.name);
    if (code && node.name !== 'record') this.program.provenance.hasReadDerivedText = true;
    if (code) this.#references.push({ name: node.name, member, optional: presence === 'optional' });
    return code;
  }

  isDeclared(name: string): boolean {
    return this.names.local.has(name) || this.names.outer.has(name);
  }

  getSource(node: Node): string {
    return this.#source.slice(node.start, node.end);
  }

  /** The source of `node`, on one line and truncated, for error messages. */
  getDisplaySource(node: Node): string {
    return truncateText(this.getSource(node).replace(/\s*\n\s*/g, ' '));
  }

  createError(node: Node, reason: string): ProfileError {
    return new ProfileError(`${this.getDisplaySource(node)}: ${reason}`);
  }

  withDepthLimit(generate: () => string): string {
    if (++this.depth > MAX_NESTING) throw new ProfileError(`the expression is nested more than ${MAX_NESTING} deep`);
    const code = generate();
    this.depth--;
    return code;
  }

  /**
   * In `x ? number(x) : 0` the test is for presence, so the string "0" passes. If `guarded` does not use `x`, it may be
   * a flag, and `isTruthy` checks it.
   */
  private emitTruthTest(node: Node, code: string, guarded: string): string {
    const isUsedAgain = guarded.split(this.getSource(node)).some((rest, index) => index > 0 && !/^\w/.test(rest));
    return isUsedAgain ? `!!${code}` : this.emitCheck(isTruthy, node, code);
  }

  private emitNode(node: Node, presence: Presence): string {
    switch (node.type) {
      case 'Literal':
        return this.emitLiteral(node);
      case 'Identifier':
        return this.emitIdentifier(node);
      case 'TemplateLiteral': {
        const texts = node.quasis.map((quasi) => JSON.stringify(quasi.value.cooked));
        return `(${texts[0]}${node.expressions.map((part, index) => `+${this.emitText(part)}+${texts[index + 1]}`).join('')})`;
      }
      case 'ArrayExpression':
        return `[${node.elements.map((element) => (element ? this.emitItem(element) : 'undefined')).join()}]`;
      case 'ObjectExpression':
        return `({${node.properties.map((property) => this.emitProperty(property)).join()}})`;
      case 'ConditionalExpression': {
        const test = this.emitCondition(node.test, this.#source.slice(node.consequent.start, node.end));
        return `(${test}?${this.emitValue(node.consequent, presence)}:${this.emitValue(node.alternate, presence)})`;
      }
      case 'LogicalExpression':
        return this.emitLogical(node, presence);
      case 'UnaryExpression':
        return emitUnary(this, node);
      case 'BinaryExpression':
        return emitBinary(this, node);
      case 'ChainExpression':
        return emitChain(this, node.expression, presence);
      case 'MemberExpression':
      case 'CallExpression':
        return emitChain(this, node, presence);
      default:
        throw this.createError(
          node,
          UNSUPPORTED_SYNTAX_MESSAGES[node.type] ?? 'an expression cannot do this; a script step can',
        );
    }
  }

  private emitLiteral(node: Tree.Literal): string {
    if (node.regex) return `(${node.raw})`;
    if (typeof node.value !== 'number' && typeof node.value !== 'bigint') return JSON.stringify(node.value);
    const digits = node.raw!.replace(/_|n$/g, '');
    try {
      const value = parseExactNumber(/^0[box]/i.test(digits) ? BigInt(digits).toString() : digits);
      return typeof value === 'number' ? String(value) : this.program.addConstant(value);
    } catch (error) {
      throw new ProfileError(getErrorMessage(error));
    }
  }

  private emitIdentifier(node: Tree.Identifier): string {
    const { name } = node;
    const code = this.names.local.get(name) ?? this.outer(node, undefined, 'required');
    if (code) return code;
    if (name === 'undefined') return name;
    const helper = functions.get(name);
    const isBareName = this.#source.trim() === name;
    if (helper)
      throw this.createError(
        node,
        `call it, as in ${helper.signature}${isBareName ? `; ${formatConstantHint(name)}` : ''}`,
      );
    const known = [...this.names.local.keys(), ...this.names.outer.keys(), 'modules'];
    const closestMatch = findClosestMatch(name, known);
    const hints = [closestMatch ? `did you mean "${closestMatch}"?` : `the names here are ${known.join(', ')}`];
    if (!closestMatch && this.isDeclared('record')) hints.push(`for a field, write record.${name}`);
    if (!closestMatch) hints.push(isBareName ? formatConstantHint(name) : `for text, write '${name}'`);
    throw new ProfileError(`unknown name "${name}"; ${hints.join('; ')}`);
  }

  private emitProperty(property: Tree.Property | Tree.SpreadElement): string {
    if (property.type === 'SpreadElement') {
      return `...${this.emitCheck(asSpreadFields, property.argument, this.emitValue(property.argument))}`;
    }
    const { key, computed, value } = property;
    if (computed) return `[${this.emitText(key)}]:${this.emitValue(value)}`;
    return `${emitKey(getPropertyName(property))}:${this.emitValue(value)}`;
  }

  private emitLogical({ operator, left, right }: Tree.LogicalExpression, presence: Presence): string {
    if (operator === '??') return `(${this.emitValue(left, 'optional')}??${this.emitValue(right, presence)})`;
    const first = this.emitValue(left, 'probe');
    // `a || b` selects a value, so the string "0" is kept. `a && b` tests a condition.
    if (operator === '||') return `(${first}||${this.emitValue(right, presence)})`;
    return `(${this.emitTruthTest(left, `(t=${first})`, this.getSource(right))}?${this.emitValue(right, presence)}:t)`;
  }
}

/** Accepts the falsy value of `...(condition && { a: 1 })`. */
function asSpreadFields(value: unknown): unknown {
  return requireDefined(value) ? asFields(value, 0) : null;
}
