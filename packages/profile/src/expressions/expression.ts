import { DataError } from '@yardmaster/formats';
import { type EvaluationContext, type Library, getCompileError, ProfileError } from '../library.ts';
import { ExpressionError, truncateText } from '../values/errors.ts';
import { isFields } from '../values/types.ts';
import type { Reference } from './emitter.ts';
import { CodeGenerator } from './generator.ts';
import { Program } from './program.ts';
import { parseOption, parseTemplate } from './syntax.ts';
import { type Node, getStaticPath } from './ast.ts';

/** Usage of one name: `records.length` reads the member `length`; `sum(records)` needs the full value. */
export interface Usage {
  needsFullValue: boolean;
  members: Set<string>;
}
export type UsageMap = ReadonlyMap<string, Usage>;
/** Values by name. The extra key `isXml: true` marks `record` as unmodified XML input. */
export type Values = Readonly<Record<string, unknown>>;

/** The methods throw a `DataError` without a location, or a `ProfileError` for a missing secret, table or module. */
export interface Expression {
  uses: UsageMap;
  evaluate(values: Values): unknown;
  /** Evaluates the expression as a condition, such as `when`. */
  test(values: Values): boolean;
}

export interface Template {
  uses: UsageMap;
  render(values: Values): string;
}

/** Escapes `value` for insertion after the already rendered text `before`. */
export type Escape = (value: string, before: string) => string;

type Evaluate<Result> = (values: Values) => Result;

const EMPTY_LIBRARY: Library = { tables: new Map(), modules: new Map() };

/**
 * Compiles `source`, which may reference `names`. Throws a `ProfileError` for anything that `checkExpression` reports.
 */
export function compileExpression(source: string, names: readonly string[], library: Library): Expression {
  const tree = parseOption(source);
  const references: Reference[] = [];
  const evaluate = compileNode<unknown>(source, tree, 'emitResult', names, library, references);
  let test: Evaluate<boolean> | undefined;
  return {
    uses: collectUsages(references),
    evaluate,
    test: (values) => (test ??= compileNode<boolean>(source, tree, 'emitPredicate', names, library, []))(values),
  };
}

/** `escape` is applied to every `${...}` except a bare `secrets.NAME`, which may be a complete URL. */
export function compileTemplate(source: string, names: readonly string[], library: Library, escape?: Escape): Template {
  const references: Reference[] = [];
  const parts = parseTemplate(source).map((tree): string | ((values: Values, before: string) => string) => {
    if (typeof tree === 'string') return tree;
    const text = compileNode<string>(source, tree, 'emitText', names, library, references);
    const path = getStaticPath(tree);
    const isSecret = path?.length === 2 && path[0] === 'secrets';
    return escape && !isSecret ? (values, before) => escape(text(values), before) : text;
  });
  return {
    uses: collectUsages(references),
    render(values) {
      let text = '';
      for (const part of parts) text += typeof part === 'string' ? part : part(values, text);
      return text;
    },
  };
}

/** Returns the compile error of `source`, if any. Runs no user code. */
export function checkExpression(source: string, names: readonly string[]): string | undefined {
  return getCompileError(() => compileExpression(source, names, EMPTY_LIBRARY));
}

export function checkTemplate(source: string, names: readonly string[]): string | undefined {
  return getCompileError(() => compileTemplate(source, names, EMPTY_LIBRARY));
}

/**
 * Whether `source`, in which `names` are in scope, references `name`: one of `names`, or `modules`. True if it does not
 * compile. Runs no user code, and compiles only a source that contains `name`.
 */
export function referencesName(
  kind: 'expression' | 'template',
  source: string,
  names: readonly string[],
  name: string,
): boolean {
  if (!source.includes(name)) return false;
  const program = new Program();
  const references: Reference[] = [];
  const outer = new Map(names.map((outerName) => [outerName, outerName]));
  const generator = new CodeGenerator(program, source, { outer, local: new Map() }, references);
  const error = getCompileError(() => {
    for (const part of kind === 'template' ? parseTemplate(source) : [parseOption(source)])
      if (typeof part !== 'string') generator.emitValue(part);
  });
  if (error !== undefined) return true;
  return name === 'modules' ? program.usesModules : references.some((reference) => reference.name === name);
}

function compileNode<Result>(
  source: string,
  tree: Node,
  emitMethod: 'emitResult' | 'emitPredicate' | 'emitText',
  names: readonly string[],
  library: Library,
  references: Reference[],
): Evaluate<Result> {
  const program = new Program();
  const outer = new Map(names.map((name) => [name, `subject[${JSON.stringify(name)}]`]));
  const nodeReferences: Reference[] = [];
  const run = program.build<Values, Result>(
    new CodeGenerator(program, source, { outer, local: new Map() }, nodeReferences)[emitMethod](tree),
  );
  references.push(...nodeReferences);
  const secrets = nodeReferences.filter(({ name }) => name === 'secrets');
  const context: EvaluationContext = { library };
  return (values) => {
    context.isXml = values.isXml === true;
    try {
      return run(values, context);
    } catch (error) {
      if (secrets.length > 0) throw createRedactedError(source.slice(tree.start, tree.end), secrets, values.secrets);
      if (!(error instanceof ExpressionError)) throw error;
      throw new DataError(error.field ? `field "${error.field}": ${error.message}` : error.message);
    }
  };
}

/** Replaces an evaluation error, whose message could contain values derived from a secret. */
function createRedactedError(source: string, references: Reference[], secrets: unknown): Error {
  const missing = references.find(
    ({ member, optional }) =>
      member !== undefined && !optional && !(isFields(secrets) && Object.hasOwn(secrets, member)),
  );
  if (missing) return new ProfileError(`there is no secret named "${missing.member}"`);
  return new DataError(`${truncateText(source)} failed; the cause is not shown, because it could reveal a secret`);
}

function collectUsages(references: Reference[]): UsageMap {
  const uses = new Map<string, Usage>();
  for (const { name, member } of references) {
    const usage = uses.get(name) ?? { needsFullValue: false, members: new Set() };
    if (member === undefined) usage.needsFullValue = true;
    else usage.members.add(member);
    uses.set(name, usage);
  }
  return uses;
}
