import type { ProblemDetails } from '@yardmaster/api';
import { findClosestMatch, RequestError } from '@yardmaster/protocol';
import { FencedError } from '@yardmaster/store';
import { z } from 'zod';
import { ConfirmationRequiredError } from '../features/jobs/confirmation.ts';

type Problems = NonNullable<ProblemDetails['problems']>;

export class InvalidDefinitionsError extends RequestError {
  readonly problems: Problems;

  constructor(problems: Problems) {
    const { definition, line, column, message } = problems[0]!;
    const more = problems.length > 1 ? ` (and ${problems.length - 1} more)` : '';
    super(422, `${definition} line ${line}, column ${column}: ${message}${more}`);
    this.problems = problems;
  }
}

export function createNotFoundError(kind: string, name: string, known: Iterable<string> = []): RequestError {
  return new RequestError(404, `there is no ${kind} "${name}"${formatSuggestion(name, known)}`);
}

function formatSuggestion(name: string, known: Iterable<string>): string {
  const suggestion = findClosestMatch(name.slice(0, 200), known);
  return suggestion === undefined ? '' : `; did you mean "${suggestion}"?`;
}

/** Parses `value` with `schema`. Throws a 400 `RequestError` that names `label` and the first issue. */
export function parseRequestValue<T>(schema: z.ZodType<T>, value: unknown, label: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  const location = issue.path.length > 0 ? `${label}, "${issue.path.join('.')}"` : label;
  if (issue.code !== 'unrecognized_keys') throw new RequestError(400, `${location}: ${issue.message}`);
  const known = schema instanceof z.ZodObject && issue.path.length === 0 ? Object.keys(schema.shape) : [];
  throw new RequestError(400, `${location}: "${issue.keys[0]}" is not known${formatSuggestion(issue.keys[0]!, known)}`);
}

/** Maps `error` to problem details. The cause of an internal error appears only in the log. */
export function toProblemDetails(error: unknown): Omit<ProblemDetails, 'type' | 'title'> {
  const problem = (status: number, detail: string) => ({ status, detail });
  if (error instanceof InvalidDefinitionsError) {
    const { line, column } = error.problems[0]!;
    return { ...problem(422, error.message), line, column, problems: error.problems };
  }
  if (error instanceof ConfirmationRequiredError) return { ...problem(409, error.message), needsConfirmation: true };
  if (error instanceof RequestError) return problem(error.status, error.message);
  if (error instanceof FencedError) return problem(503, 'this controller has just lost the lead; try again');
  // Express and its body reader mark client errors.
  const { status, message, limit } = error as { status?: number; message: string; limit?: number };
  if (status === 413) return problem(413, `the body is larger than the ${limit} bytes that this call takes`);
  if (status !== undefined && status >= 400 && status < 500) return problem(status, message);
  return problem(500, "the call failed inside the controller; the leader's log has the cause");
}
