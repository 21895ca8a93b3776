import { LineCounter, parseDocument, type YAMLError } from 'yaml';
import type { z } from 'zod';
import { flattenIssues, type Issue, formatIssue } from './issues.ts';
import { findByPath, type LocatedValue, locateValues, type ScalarReader, YamlError } from './yaml-values.ts';

const MAX_SOURCE_LENGTH = 256 * 1024;
const MAX_PROBLEMS = 50;

/** Lines and columns count from 1. */
export interface Problem {
  line: number;
  column: number;
  message: string;
}

export type Parsed<T> = { value: T; problems?: undefined } | { problems: Problem[] };

interface Hooks<T> {
  readScalar?: ScalarReader;
  /** Additional validation of a value that matches the schema. */
  validate?: (value: T) => Issue[];
}

/** Reads YAML or JSON and validates it. */
export function parseYaml<Schema extends z.ZodType>(
  source: string,
  schema: Schema,
  { readScalar, validate }: Hooks<z.output<Schema>> = {},
): Parsed<z.output<Schema>> {
  if (source.length > MAX_SOURCE_LENGTH) return { problems: [{ line: 1, column: 1, message: 'larger than 256 KB' }] };
  const lineCounter = new LineCounter();
  const createProblem = (offset: number, message: string): Problem => {
    const { line, col } = lineCounter.linePos(offset);
    return { line: Math.max(line, 1), column: Math.max(col, 1), message };
  };

  // The library's duplicate key check takes quadratic time.
  const document = parseDocument(source, { lineCounter, prettyErrors: false, uniqueKeys: false, schema: 'core' });
  const syntax = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (syntax) return { problems: [createProblem(syntax.pos[0], formatSyntaxError(syntax))] };

  let root: LocatedValue;
  try {
    root = locateValues(document.contents, readScalar);
  } catch (error) {
    if (error instanceof YamlError) return { problems: [createProblem(error.offset, error.message)] };
    throw error;
  }

  for (;;) {
    const result = schema.safeParse(root.value ?? {}, { error: formatIssue });
    const issues = result.success ? (validate?.(result.data) ?? []) : flattenIssues(result.error.issues);
    if (result.success && issues.length === 0) return { value: result.data };
    if (issues.filter((issue) => restoreSourceText(root, issue)).length > 0) continue;

    const problems = omitRedundantIssues(issues).map(({ path, message, atKey }) => {
      const { located, exact } = findByPath(root, path);
      const offset = atKey || !exact || located.members ? (located.keyOffset ?? located.offset) : located.offset;
      const name = formatPath(atKey ? path.slice(0, -1) : path);
      return createProblem(offset, name ? `${name}: ${message}` : message);
    });
    return { problems: problems.sort((a, b) => a.line - b.line || a.column - b.column).slice(0, MAX_PROBLEMS) };
  }
}

/** If a string was expected and YAML parsed a number or boolean, restores its source text. Returns whether it did. */
function restoreSourceText(root: LocatedValue, { path, expected }: Issue): boolean {
  const { located, exact } = findByPath(root, path);
  const key = path.at(-1);
  if (expected !== 'string' || !exact || located.sourceText === undefined || key === undefined) return false;
  Reflect.set(findByPath(root, path.slice(0, -1)).located.value as object, key, located.sourceText);
  located.sourceText = undefined;
  return true;
}

/** Omits the "is required" issue for a key that is already reported as misspelt. */
function omitRedundantIssues(issues: Issue[]): Issue[] {
  const suggested = new Set(
    issues.map(({ path, message, atKey }) => {
      const suggestedKey = atKey && /did you mean "(.*)"\?$/.exec(message)?.[1];
      return suggestedKey && formatPath([...path.slice(0, -1), suggestedKey]);
    }),
  );
  return issues.filter(({ path, message }) => !(message.startsWith('is required') && suggested.has(formatPath(path))));
}

/** Formats `path` as in `responses[0].name`. */
export function formatPath(path: Issue['path']): string {
  return path
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`))
    .join('');
}

function formatSyntaxError({ code, message }: YAMLError): string {
  switch (code) {
    case 'MULTIPLE_DOCS':
      return 'a file holds one document; move what follows "---" to a file of its own';
    case 'TAG_RESOLVE_FAILED':
      return 'YAML reads a leading "!" as a tag; put the value in quotes';
    case 'RESOURCE_EXHAUSTION':
      return 'nested too deeply';
    case 'BLOCK_AS_IMPLICIT_KEY':
      return `${message}. Check the indentation, and put a value that contains ": " in quotes`;
    case 'UNEXPECTED_TOKEN':
    case 'BAD_SCALAR_START':
      return `${message}. Put quotes around a whole value that starts with a quote, a bracket or @, or has \${...} inside { }`;
    default:
      return message;
  }
}
