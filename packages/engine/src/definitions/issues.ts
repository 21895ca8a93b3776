import { findClosestMatch } from '@yardmaster/protocol';
import type { z } from 'zod';
import type { Path } from './yaml-values.ts';

export interface Issue {
  path: Path;
  message: string;
  /** The error is in the key rather than its value. */
  atKey?: boolean;
  /** The type that the schema expected. */
  expected?: string;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'keys with values',
  record: 'keys with values',
};

/** Returns a message suffix with the closest match to `name` in `valid`, or else with all of `valid`. */
export function formatSuggestion(name: string, valid: readonly string[]): string {
  if (valid.length === 0) return '';
  const closestMatch = findClosestMatch(name.slice(0, 100), valid);
  return closestMatch ? `; did you mean "${closestMatch}"?` : `; use one of: ${valid.join(', ')}`;
}

/** Formats a zod issue in YAML terms. A schema's own messages take precedence. */
export function formatIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const valid = Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {});
      return issue.keys.map((key) => `unknown key ${quoteText(key)}${formatSuggestion(key, valid)}`).join('\n');
    }
    case 'invalid_value':
      return formatUnknownValue(issue.input, issue.values);
    case 'invalid_type':
      return issue.input === undefined
        ? 'is required'
        : `expected ${TYPE_NAMES[issue.expected] ?? issue.expected}, found ${describeValue(issue.input)}`;
    case 'invalid_union': {
      const key = issue.discriminator;
      if (typeof key !== 'string') {
        return issue.input === undefined ? 'is required' : `cannot be ${describeValue(issue.input)}`;
      }
      const valid = (issue.inst as z.ZodType)._zod.propValues?.[key] ?? [];
      return formatUnknownValue((issue.input as Record<string, unknown>)[key], [...valid]);
    }
    default:
      return undefined;
  }
}

function formatUnknownValue(value: unknown, valid: unknown[]): string {
  const names = valid.filter((name) => name !== undefined).map(String);
  if (value === undefined) return `is required; use one of: ${names.join(', ')}`;
  return `cannot be ${describeValue(value)}${formatSuggestion(typeof value === 'string' ? value : describeValue(value), names)}`;
}

function describeValue(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'keys with values';
  return typeof value === 'string' ? quoteText(value) : JSON.stringify(value);
}

function quoteText(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

/** Returns one issue for each error. For a union, only the issues of the closest alternative are returned. */
export function flattenIssues(issues: readonly z.core.$ZodIssue[], parentPath: Path = []): Issue[] {
  return issues.flatMap((issue): Issue[] => {
    const path = [...parentPath, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      const lines = issue.message.split('\n');
      return issue.keys.map((key, index) => ({
        path: [...path, key],
        message: lines[index] ?? issue.message,
        atKey: true,
      }));
    }
    if (issue.code === 'invalid_key') return flattenIssues(issue.issues, path);
    if (issue.code === 'invalid_union' && issue.errors.length > 0) {
      const alternatives = issue.errors.map((errors) => flattenIssues(errors, path));
      const isTypeMismatch = (found: Issue) => found.path.length === path.length && found.expected !== undefined;
      // An alternative with issues inside the value is closer than one that rejected the value itself, as an enum does.
      const rejectsAtRoot = (found: Issue[]) => Number(found.every((item) => item.path.length === path.length));
      const matching = alternatives
        .filter((found) => !found.some(isTypeMismatch))
        .sort((a, b) => rejectsAtRoot(a) - rejectsAtRoot(b) || getMismatchScore(a) - getMismatchScore(b));
      const expectsString = alternatives.flat().some((found) => isTypeMismatch(found) && found.expected === 'string');
      return matching[0] ?? [{ path, message: issue.message, expected: expectsString ? 'string' : 'other' }];
    }
    return [{ path, message: issue.message, expected: issue.code === 'invalid_type' ? issue.expected : undefined }];
  });
}

/** Lower is closer. Unknown keys weigh more than invalid values. */
function getMismatchScore(issues: Issue[]): number {
  return issues.reduce((sum, issue) => sum + (issue.atKey ? 1 + 1000 / issue.path.length : 1), 0);
}
