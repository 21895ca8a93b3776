import type { Builtin } from '../functions/builtin.ts';
import type { EvaluationContext } from '../library.ts';
import { attributeError, type CallSite, prependFieldPath } from '../values/errors.ts';
import { TextProvenance } from './text-provenance.ts';

/**
 * Collects generated JavaScript and the constants that it references, and compiles both into a function. In that code,
 * `$` is the `EvaluationContext`, `t` a temporary and `fieldPath` the output field being computed.
 */
export class Program {
  /** The names of all properties that the code reads, on any value. */
  readonly keys = new Set<string>();
  /** A module may have state or side effects. */
  usesModules = false;
  /** The functions that the code calls. */
  readonly builtins = new Set<Builtin>();
  private readonly values = new Map<unknown, string>();
  private readonly declarations: string[] = [];
  private variableCount = 0;
  readonly provenance;

  constructor(provenance = new TextProvenance()) {
    this.provenance = provenance;
  }

  /** Returns a unique parameter name. */
  allocateVariable(): string {
    return `v${this.variableCount++}`;
  }

  /** Returns the identifier by which generated code references `value`. */
  addConstant(value: unknown): string {
    const name = this.values.get(value) ?? `h${this.values.size}`;
    this.values.set(value, name);
    return name;
  }

  /**
   * Emits a call of `run` that attributes errors to an operand of `site`. Each call site gets its own wrapper function,
   * so V8 inlines `run` with that site's type feedback.
   */
  emitCall(run: (...operands: never[]) => unknown, site: CallSite, operands: string[]): string {
    const name = `c${this.declarations.length}`;
    const hasSpread = operands.some((operand) => operand.startsWith('...'));
    const parameters = hasSpread ? ['...a'] : operands.map((_, position) => `a${position}`);
    const list = ['$', ...parameters].join();
    const failure = `${this.addConstant(attributeError)}(e,${this.addConstant(site)})`;
    this.declarations.push(
      `function ${name}(${list}){try{return ${this.addConstant(run)}.call(${list})}catch(e){throw ${failure}}}`,
    );
    return `${name}(${['$', ...operands].join()})`;
  }

  /** Emits a call of the single-operand check `run` on `code`. */
  emitCheck(run: (value: unknown) => unknown, source: string, code: string): string {
    return this.emitCall(run, { source, operands: [source] }, [code]);
  }

  /** Emits statements that return `code`, and prepend `outer` and `fieldPath` to the field path of an error. */
  wrapWithFieldPath(code: string, outer = '""'): string {
    const name = this.addConstant(prependFieldPath);
    return `let fieldPath='';try{return ${code}}catch(e){throw ${name}(${name}(e,fieldPath),${outer})}`;
  }

  /** Compiles `code` into a function of `(subject, $)`. */
  build<Subject, Result>(code: string): (subject: Subject, context: EvaluationContext) => Result {
    const statements = this.wrapWithFieldPath(code);
    const constants = [...this.values.values()].map((name, index) => `const ${name}=constants[${index}];`);
    const body = `'use strict';${constants.join('')}${this.declarations.join('\n')}
      return function(subject,$){let t;${statements}}`;
    // oxlint-disable-next-line typescript/no-implied-eval -- compiling is the point, and names and text enter only as JSON
    return new Function('constants', body)([...this.values.keys()]) as (
      subject: Subject,
      context: EvaluationContext,
    ) => Result;
  }
}
