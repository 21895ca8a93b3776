import type { InputShape, NumberReader } from '@yardmaster/formats';
import { findClosestMatch, type SharedState } from '@yardmaster/protocol';

/**
 * Definitions shared by all profiles. Compiled tables and modules are cached per instance, so pass a new one after a
 * change.
 */
export interface Library {
  /** Code tables, as CSV. */
  tables: ReadonlyMap<string, string>;
  /** JavaScript modules, as source. */
  modules: ReadonlyMap<string, string>;
}

/** The values available to steps in addition to the record. */
export interface StepScope {
  input: unknown;
  job: unknown;
  /** The chain's variables. A step that changes them replaces the object. */
  vars?: Readonly<Record<string, unknown>>;
  /** For each executed `vars` step, the first two distinct, non-empty values of each variable. */
  varSamples?: Map<object, Map<string, unknown[]>> | undefined;
  state?: SharedState | undefined;
  /** The stack of calling profiles, outermost first. */
  callers?: readonly string[];
  log(message: string): void;
  /** Base directory for relative paths. */
  filesRoot?: string;
  /** The reader's input shape, so that `number()` uses the same decimal mark as a typed column. */
  shape?: InputShape;
}

/** Runtime context of compiled code. Helpers receive it as `this`. */
export interface EvaluationContext {
  library: Library;
  scope?: StepScope;
  /** Outside steps: `record` is unmodified XML input. */
  isXml?: boolean;
  /** Created lazily. Retains the decimal mark detected in the input. */
  numbers?: NumberReader;
}

/** An error in the profile or its library, independent of the input. */
export class ProfileError extends Error {
  override name = 'ProfileError';
}

/** A service that a script depends on is unavailable. The record is not rejected; the job is retried. */
export class DependencyUnavailableError extends Error {
  override name = 'DependencyUnavailableError';
}

/** Memoizes `create` by library and name. Entries are garbage-collected with their library. */
export function memoizePerLibrary<Value>(
  create: (library: Library, name: string) => Value,
): (library: Library, name: string) => Value {
  const libraries = new WeakMap<Library, Map<string, Value>>();
  return (library, name) => {
    let cache = libraries.get(library);
    if (!cache) libraries.set(library, (cache = new Map()));
    if (!cache.has(name)) cache.set(name, create(library, name));
    return cache.get(name)!;
  };
}

export function getSource(sources: ReadonlyMap<string, string>, kind: string, name: string): string {
  const source = sources.get(name);
  if (source !== undefined) return source;
  throw new ProfileError(`there is no ${kind} named "${name}"${formatSuggestion(name, [...sources.keys()])}`);
}

/** Formats the suffix of an unknown-name error: the closest match, or else up to 20 of `knownNames`. */
export function formatSuggestion(name: string, knownNames: readonly string[]): string {
  const closestMatch = findClosestMatch(name, knownNames);
  if (closestMatch) return `; did you mean "${closestMatch}"?`;
  return knownNames.length === 0
    ? ''
    : `; there are ${knownNames.slice(0, 20).join(', ')}${knownNames.length > 20 ? ', …' : ''}`;
}

/** Returns the message of the `ProfileError` that `compile` throws, if any. */
export function getCompileError(compile: () => unknown): string | undefined {
  try {
    compile();
    return undefined;
  } catch (error) {
    if (error instanceof ProfileError) return error.message;
    throw error;
  }
}
