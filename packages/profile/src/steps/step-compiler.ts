import type { Reference } from '../expressions/emitter.ts';
import { CodeGenerator } from '../expressions/generator.ts';
import type { TextProvenance } from '../expressions/text-provenance.ts';
import { Program } from '../expressions/program.ts';
import { parseExpression, parseTemplate } from '../expressions/syntax.ts';
import type { Node } from '../expressions/ast.ts';
import { type EvaluationContext, getCompileError } from '../library.ts';

export type Path = readonly (string | number)[];
export type Locals = ReadonlyMap<string, string>;
export type Compiled<Result> = (record: unknown, context: EvaluationContext) => Result;
/** An expression as written in a profile. */
export type ExpressionSource = string | number | boolean | null;

export const NO_LOCALS: Locals = new Map();

const OUTER_NAMES = new Map([
  ['record', 'subject'],
  ['input', '$.scope.input'],
  ['job', '$.scope.job'],
  ['vars', '$.scope.vars'],
]);

/** Compiles the parts of one step, and collects their errors and field references. Paths are relative to the step. */
export class StepCompiler {
  readonly program: Program;
  readonly references: Reference[] = [];
  readonly problems: { path: Path; message: string }[] = [];
  /** The fields that the step adds to each record, which the input therefore need not have. */
  readonly adds = new Set<string>();
  /** The fields to which the step writes derived text. `undefined` means the entire record. */
  readonly makes = new Set<string | undefined>();

  constructor(provenance?: TextProvenance) {
    this.program = new Program(provenance);
  }

  /** Records an error at `path`, and returns placeholder code so that the remaining parts are checked too. */
  problem(path: Path, message: string): string {
    this.problems.push({ path, message });
    return 'null';
  }

  /** Runs `compile`, and records its `ProfileError` at `path`. */
  attempt<Result>(path: Path, compile: () => Result): Result | undefined {
    let result: Result | undefined;
    const problem = getCompileError(() => (result = compile()));
    if (problem !== undefined) this.problem(path, problem);
    return result;
  }

  code(
    expression: ExpressionSource,
    path: Path,
    local: Locals,
    generate: (generator: CodeGenerator, tree: Node) => string,
  ): string {
    const source = String(expression);
    return this.attempt(path, () => generate(this.createGenerator(source, local), parseExpression(source))) ?? 'null';
  }

  condition(expression: ExpressionSource, path: Path): Compiled<boolean> {
    return this.program.build(
      this.code(expression, path, NO_LOCALS, (generator, tree) => generator.emitPredicate(tree)),
    );
  }

  template(source: string, path: Path): Compiled<string> {
    const generator = this.createGenerator(source, NO_LOCALS);
    const emitPart = (part: string | Node): string =>
      typeof part === 'string' ? JSON.stringify(part) : generator.emitText(part);
    return this.program.build(
      this.attempt(path, () => ['""', ...parseTemplate(source).map(emitPart)].join('+')) ?? 'null',
    );
  }

  /** Records an optional read of the field `member`, or of all fields if it is omitted. */
  reads(member?: string): void {
    this.references.push({ name: 'record', member, optional: true });
  }

  /** Runs `compile`, and records an error at `path` if the key is constant, as in `distinct: true`. */
  varying<Result>(path: Path, compile: () => Result): Result {
    const [problems, references] = [this.problems.length, this.references.length];
    const result = compile();
    if (this.problems.length === problems && !this.references.slice(references).some(({ name }) => name === 'record')) {
      this.problem(path, 'this is the same for every record; name a field, as in record.id, or the whole record');
    }
    return result;
  }

  private createGenerator(source: string, local: Locals): CodeGenerator {
    return new CodeGenerator(this.program, source, { outer: OUTER_NAMES, local }, this.references);
  }
}
