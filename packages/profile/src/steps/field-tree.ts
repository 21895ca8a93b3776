import { preservesInputOrigin } from '../expressions/calls.ts';
import type { CodeGenerator } from '../expressions/generator.ts';
import { emitKey, type Node, getStaticPath } from '../expressions/ast.ts';
import { formatSuggestion } from '../library.ts';
import { joinFieldPath } from '../values/errors.ts';
import { asFields, requireRecordValue, type Fields, isFields, getMember, toList } from '../values/types.ts';
import {
  type Compiled,
  type Locals,
  NO_LOCALS,
  type Path,
  type StepCompiler,
  type ExpressionSource,
} from './step-compiler.ts';

const DIRECTIVES = ['$const', '$each', '$as', '$if', '$value', '$values'];
const ITEM_NAME_PATTERN = /^(?!(?:true|false|null|undefined|modules|index)$)[a-z_]\w*$/i;

/** A node's position: its path in the step, its output field, and the `$each` items in scope. */
interface TreePosition {
  path: Path;
  field: string;
  local: Locals;
}

const ROOT_POSITION: TreePosition = { path: [], field: '', local: NO_LOCALS };

const isDirective = (key: string): boolean => key.startsWith('$') && !key.startsWith('$$');
const getFieldName = (key: string): string => (key.startsWith('$$') ? key.slice(1) : key);
const getChildPosition = (position: TreePosition, key: string | number, field = ''): TreePosition => ({
  ...position,
  path: [...position.path, key],
  field: joinFieldPath(position.field, field),
});

/** Compiles a tree of expressions into a function that returns one value. */
export function compileTree(compiler: StepCompiler, node: unknown, path: Path): Compiled<unknown> {
  return compiler.program.build(new FieldTreeEmitter(compiler).emitValue(node, { ...ROOT_POSITION, path }));
}

/** Compiles a tree into a function that returns zero or more values. */
export function compileItems(compiler: StepCompiler, node: unknown): Compiled<unknown[]> {
  return compiler.program.build(new FieldTreeEmitter(compiler).emitList(node, ROOT_POSITION));
}

/** Compiles `fields` into a function that returns a copy of the record with those fields set. */
export function compileMerge(compiler: StepCompiler, fields: unknown): Compiled<unknown> {
  if (!isFields(fields) || Object.keys(fields).some(isDirective)) {
    return compiler.program.build(compiler.problem([], 'write the fields to set, as in { total: record.price * 2 }'));
  }
  for (const name of Object.keys(fields).map(getFieldName)) {
    compiler.adds.add(name);
    // Otherwise an input column whose name is spelled differently would remain next to the new field.
    compiler.reads(name);
  }
  const record = compiler.program.emitCheck((value) => asFields(value, 0), 'record', 'subject');
  return compiler.program.build(new FieldTreeEmitter(compiler).emitObject(fields, ROOT_POSITION, record));
}

class FieldTreeEmitter {
  readonly #compiler: StepCompiler;

  constructor(compiler: StepCompiler) {
    this.#compiler = compiler;
  }

  emitValue(node: unknown, position: TreePosition): string {
    if (Array.isArray(node)) {
      return `[${node.map((item, index) => this.emitListItem(item, getChildPosition(position, index, `[${index}]`))).join()}]`;
    }
    if (!isFields(node)) {
      return this.emitWithFieldPath(
        position,
        this.#compiler.code(node as ExpressionSource, position.path, position.local, (code, tree) =>
          this.trackProvenance(code.emitResult(tree), code, tree, position),
        ),
      );
    }
    if ('$each' in node || '$values' in node) return this.emitItems(node, position);
    if ('$if' in node) {
      return this.#compiler.problem(
        [...position.path, '$if'],
        '$if leaves out a field or an item; to drop a record, use filter',
      );
    }
    return this.emitContent(node, position);
  }

  /** Emits an array of zero or more values. */
  emitList(node: unknown, position: TreePosition): string {
    if (Array.isArray(node)) return this.emitValue(node, position);
    if (isFields(node) && !('$const' in node && Object.keys(node).length === 1)) return this.emitItems(node, position);
    if (isFields(node)) return this.emitConstant(toList(node.$const), position);
    const code = this.#compiler.code(node as ExpressionSource, position.path, position.local, (generator, tree) => {
      const list = generator.emitCheck(toList, tree, generator.emitValue(tree));
      return this.trackProvenance(
        getStaticPath(tree) ? list : generator.emitCheck(requireRecordValue, tree, list),
        generator,
        tree,
        position,
      );
    });
    return this.emitWithFieldPath(position, code);
  }

  /** `base` is the code of an object whose other fields are preserved. */
  emitObject(node: Fields, position: TreePosition, base?: string): string {
    const fields = Object.keys(node)
      .filter((key) => !isDirective(key))
      .map((key) => {
        const name = getFieldName(key);
        const child = node[key];
        const inner = getChildPosition(position, key, name);
        if (!isFields(child) || '$each' in child) return `${emitKey(name)}:${this.emitValue(child, inner)}`;
        const baseCode =
          base && `${this.#compiler.program.addConstant(getNestedFields)}(${base},${JSON.stringify(name)})`;
        const field = `${emitKey(name)}:${this.emitContent(child, inner, baseCode)}`;
        return '$if' in child ? `...(${this.emitCondition(child, inner)}?{${field}}:null)` : field;
      });
    return `({${base ? `...${base},` : ''}${fields.join()}})`;
  }

  private emitListItem(node: unknown, position: TreePosition): string {
    const hasVariableLength = isFields(node) && ('$each' in node || '$if' in node || '$values' in node);
    return hasVariableLength ? `...${this.emitItems(node, position)}` : this.emitValue(node, position);
  }

  /** Emits the array of values of a node with `$each`, `$if` or `$values`. */
  private emitItems(node: Fields, position: TreePosition): string {
    const emitIteration = (inner: TreePosition): string => {
      const content = this.emitContent(node, inner);
      const list = '$values' in node ? content : `[${content}]`;
      return '$if' in node ? `(${this.emitCondition(node, inner)}?${list}:[])` : list;
    };
    if (!('$each' in node)) return emitIteration(position);
    const { program } = this.#compiler;
    const name = node.$as ?? 'item';
    if (typeof name !== 'string' || !ITEM_NAME_PATTERN.test(name)) {
      return this.#compiler.problem([...position.path, '$as'], 'write a name for the item, such as line');
    }
    const list = this.emitList(node.$each, getChildPosition(position, '$each'));
    const [item, index] = [program.allocateVariable(), program.allocateVariable()];
    const body = emitIteration({
      path: position.path,
      field: '',
      local: new Map([...position.local, [name, item], ['index', index]]),
    });
    const callback = `(${item},${index})=>{${program.wrapWithFieldPath(body, `'['+${index}+']'`)}}`;
    return `${program.addConstant(flatMapItems)}(${list},${this.emitWithFieldPath(position, callback)})`;
  }

  /** Emits the value of an object node, ignoring `$each` and `$if`. */
  private emitContent(node: Fields, position: TreePosition, base?: string): string {
    const keys = Object.keys(node);
    const reportProblem = (key: string, message: string): string =>
      this.#compiler.problem([...position.path, key], message);
    const unknown = keys.find((key) => isDirective(key) && !DIRECTIVES.includes(key));
    if (unknown) {
      return reportProblem(
        unknown,
        `unknown directive "${unknown}" (a field of that name is $${unknown})${formatSuggestion(unknown, DIRECTIVES)}`,
      );
    }
    if ('$as' in node && !('$each' in node))
      return reportProblem('$as', '$as names the item of $each, which is missing');
    const contents = keys.filter((key) => !['$each', '$as', '$if'].includes(key));
    const valueDirective = contents.find(isDirective);
    if (contents.length === 0 && keys.length > 0) return reportProblem(keys[0]!, 'add the fields to output, or $value');
    if (valueDirective === undefined) return this.emitObject(node, position, base);
    if (contents.length > 1)
      return reportProblem(valueDirective, `${valueDirective} is the whole value, so it cannot have sibling fields`);
    if (valueDirective === '$const') return this.emitConstant(node.$const, position);
    return valueDirective === '$value'
      ? this.emitValue(node.$value, getChildPosition(position, valueDirective))
      : this.emitList(node.$values, getChildPosition(position, valueDirective));
  }

  private emitCondition(node: Fields, position: TreePosition): string {
    const path = [...position.path, '$if'];
    if (typeof node.$if === 'object' && node.$if !== null) return this.#compiler.problem(path, 'write a condition');
    // `$if` commonly tests an optional field, so a missing value is false here.
    const guarded = joinSources({ ...node, $if: '' });
    const code = this.#compiler.code(node.$if as ExpressionSource, path, position.local, (generator, tree) =>
      generator.emitCondition(tree, guarded),
    );
    return this.emitWithFieldPath(position, code);
  }

  private trackProvenance(code: string, generator: CodeGenerator, tree: Node, position: TreePosition): string {
    if (!preservesInputOrigin(generator, tree)) this.markDerived(position);
    return code;
  }

  private emitConstant(value: unknown, position: TreePosition): string {
    this.markDerived(position);
    return this.#compiler.program.addConstant(value);
  }

  /** Marks the output field at `path` as derived. A `$each` source is not a field, but its items may become fields. */
  private markDerived({ path }: TreePosition): void {
    if (path.includes('$each')) return void (this.#compiler.program.provenance.hasReadDerivedText = true);
    const key = path.findLast((part): part is string => typeof part === 'string' && !isDirective(part));
    this.#compiler.makes.add(key && getFieldName(key));
  }

  private emitWithFieldPath({ field }: TreePosition, code: string): string {
    return `(fieldPath=${JSON.stringify(field)},${code})`;
  }
}

/** Equivalent to `flatMap`, which V8 does not optimize. */
function flatMapItems(items: unknown[], getValues: (item: unknown, index: number) => unknown[]): unknown[] {
  const values: unknown[] = [];
  for (let index = 0; index < items.length; index++) {
    for (const value of getValues(items[index], index)) values.push(value);
  }
  return values;
}

function getNestedFields(fields: Fields, name: string): Fields {
  const value = getMember(fields, name);
  return isFields(value) ? value : {};
}

function joinSources(node: unknown): string {
  return typeof node === 'object' && node !== null ? Object.values(node).map(joinSources).join(' ') : String(node);
}
