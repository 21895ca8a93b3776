import type { ProfileError } from '../library.ts';
import type { Node } from './ast.ts';
import type { Program } from './program.ts';

/**
 * How the enclosing expression handles `undefined`. With `probe`, a failed lookup is not an error; with `optional`, the
 * field may also be absent from the input.
 */
export type Presence = 'required' | 'probe' | 'optional';

/** One reference to an outer name: `record.qty` has the member `qty`; a bare `record` has none. */
export interface Reference {
  name: string;
  member?: string;
  optional: boolean;
}

/** The names in scope, each mapped to the code that yields its value. */
export interface Names {
  outer: ReadonlyMap<string, string>;
  /** Arrow function parameters and `$each` items, which shadow outer names. */
  local: ReadonlyMap<string, string>;
}

/** The part of `CodeGenerator` through which calls, member accesses and operators emit their operands. */
export interface Emitter {
  readonly program: Program;
  names: Names;
  emitValue(node: Node, presence?: Presence): string;
  emitText(node: Node): string;
  emitCondition(node: Node): string;
  emitItem(node: Node): string;
  emitCheck(check: (value: unknown) => unknown, node: Node, code: string): string;
  outer(node: Node, member: string | undefined, presence: Presence): string | undefined;
  isDeclared(name: string): boolean;
  getSource(node: Node): string;
  getDisplaySource(node: Node): string;
  createError(node: Node, reason: string): ProfileError;
  withDepthLimit(generate: () => string): string;
}
