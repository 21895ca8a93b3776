import { Decimal } from '@yardmaster/formats';
import type * as Tree from 'acorn';
import { type EvaluationContext, formatSuggestion } from '../library.ts';
import { OperandError } from '../values/errors.ts';
import { isFields, getMember } from '../values/types.ts';
import { emitFunctionCall, isInputValue, emitMethodCall, emitModuleAccess } from './calls.ts';
import type { Presence, Emitter } from './emitter.ts';
import { type Node, getStaticPath, getStaticKey, unwrapParentheses } from './ast.ts';

const KNOWN_MEMBERS = new Map([
  ['input', ['name', 'stem', 'contentType', 'headers', 'query', 'params', 'scheduledAt']],
  ['job', ['id', 'attempt', 'node']],
]);

/**
 * Keys that none of these values has are read with native property access, which is several times faster than
 * `getMember`.
 */
const BUILTIN_SAMPLES: object[] = [[], Object(''), Object(0), Object(true), /./, new Decimal(1)];

const STRING_AND_ARRAY_METHODS = new Set(['includes', 'indexOf', 'lastIndexOf', 'at']);

/** Emits a chain of member accesses and calls, such as `record.a?.b.trim()`. */
export function emitChain(generator: Emitter, node: Node, presence: Presence): string {
  const chain = new ChainEmitter(generator);
  const code = chain.emitLink(node, presence);
  return chain.guards.length === 0 ? code : `(${chain.guards.join('||')}?undefined:${code})`;
}

class ChainEmitter {
  /**
   * One null check per `?.`. Each assigns its value to `t`, which the next link reads before evaluating anything else.
   */
  readonly guards: string[] = [];
  private readonly generator: Emitter;

  constructor(generator: Emitter) {
    this.generator = generator;
  }

  emitLink(node: Node, presence: Presence): string {
    if (node.type === 'MemberExpression') return this.generator.withDepthLimit(() => this.emitMember(node, presence));
    if (node.type === 'CallExpression') return this.generator.withDepthLimit(() => this.emitCall(node, presence));
    return this.generator.emitValue(node, presence);
  }

  /** Emits the object of a member expression. `key` is the accessed property, if statically known. */
  private emitReceiver({ object, optional }: Tree.MemberExpression, presence: Presence, key?: string): string {
    const receiverDemand = !optional ? 'required' : presence === 'optional' ? presence : 'probe';
    const code = this.generator.outer(object, key, presence) ?? this.emitLink(object, receiverDemand);
    if (!optional) return code;
    this.guards.push(`(t=${code})==null`);
    return 't';
  }

  private emitMember(node: Tree.MemberExpression, presence: Presence): string {
    const { generator } = this;
    const path = getStaticPath(node);
    if (path?.[0] === 'modules' && !generator.isDeclared('modules')) return emitModuleAccess(generator, node, path);
    const owner = getStaticPath(node.object)?.join('.') ?? '';
    const isOuter = !generator.names.local.has(owner.split('.')[0]!);
    // Header names are normalized to lower case on input.
    const key = isOuter && owner === 'input.headers' ? getStaticKey(node)?.toLowerCase() : getStaticKey(node);
    const knownMembers = isOuter ? KNOWN_MEMBERS.get(owner) : undefined;
    if (knownMembers && key !== undefined && !knownMembers.includes(key)) {
      throw generator.createError(node, `${owner} has no "${key}"${formatSuggestion(key, knownMembers)}`);
    }

    if (key !== undefined && !knownMembers) generator.program.keys.add(key);
    // An XML element is an array only when repeated. Indexing a single element would yield `undefined`, which `??`
    // would mask.
    const expectsList =
      key === 'length' ? owner !== 'record' : typeof (node.property as Tree.Literal).value === 'number';
    const uncheckedReceiver = this.emitReceiver(node, presence, key);
    const receiver = expectsList ? this.emitXmlElementGuard(node.object, uncheckedReceiver) : uncheckedReceiver;
    if (generator.program.provenance.isDerived(key)) generator.program.provenance.hasReadDerivedText = true;
    const emitOwnerCheck = (code: string): string =>
      generator.emitCheck((value) => asOwner(value, key, expectsList), node.object, code);
    const object = expectsList
      ? emitOwnerCheck(receiver)
      : `((t=${receiver})==null||Array.isArray(t)?${emitOwnerCheck('t')}:t)`;
    if (key !== undefined && !BUILTIN_SAMPLES.some((sample) => key in sample))
      return `${object}[${JSON.stringify(key)}]`;
    const site = {
      source: generator.getDisplaySource(node),
      operands: [node.object, node.property].map((part) => generator.getDisplaySource(part)),
    };
    return generator.program.emitCall(getMember, site, [
      object,
      key ? JSON.stringify(key) : generator.emitValue(node.property),
    ]);
  }

  private emitCall(node: Tree.CallExpression, presence: Presence): string {
    const { generator } = this;
    const { callee } = node;
    const path = getStaticPath(callee);
    if (path && !generator.isDeclared(path[0]!)) {
      if (path[0] === 'modules') return emitModuleAccess(generator, node, path);
      if (path.length === 1 || /^[A-Z]/.test(path[0]!))
        return emitFunctionCall(generator, node, path.join('.'), presence);
    }
    const name = callee.type === 'MemberExpression' ? getStaticKey(callee) : undefined;
    if (callee.type !== 'MemberExpression' || name === undefined) {
      throw generator.createError(
        callee,
        'this is not a helper, a method or the function of a module, so it cannot be called',
      );
    }
    const receiver = this.emitReceiver(callee, presence);
    const code = STRING_AND_ARRAY_METHODS.has(name) ? this.emitXmlElementGuard(callee.object, receiver) : receiver;
    return emitMethodCall(generator, node, name, callee.object, code);
  }

  /**
   * Emits a runtime check that rejects a single XML element: it is a string, but an array when repeated, so operations
   * valid on both are ambiguous.
   */
  private emitXmlElementGuard(wrapped: Node, code: string): string {
    const node = unwrapParentheses(wrapped);
    const isElement = node.type === 'MemberExpression' && /^[^\d@#]/.test(getStaticKey(node) ?? '');
    if (!isElement || !isInputValue(this.generator, node)) return code;
    const source = this.generator.getDisplaySource(node);
    return this.generator.emitCheck(
      function (this: EvaluationContext, value) {
        if (typeof value !== 'string' || !(this.isXml ?? this.scope?.shape?.elements)) return value;
        throw new OperandError(
          0,
          value,
          `, and would be a list if it were repeated; write list(${source}) or text(${source})`,
        );
      },
      node,
      code,
    );
  }
}

function asOwner(value: unknown, key: string | undefined, expectsList: boolean): unknown {
  if (value == null) throw new OperandError(0, value, ', so it has no fields; write ?. after it if it is optional');
  if (
    key === undefined ||
    (expectsList ? !isFields(value) : /^\d+$/.test(key) || key === 'groups') ||
    Object.hasOwn(value, key)
  )
    return value;
  const hint = expectsList
    ? ', not a list; list() makes a list of none, one or many'
    : `, so it has no field "${key}"; pick an item, or use map()`;
  throw new OperandError(0, value, hint);
}
