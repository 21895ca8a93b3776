import { runInNewContext } from 'node:vm';
import { DataError, isDecimal } from '@yardmaster/formats';
import { compileExpression, type Expression, type Library, ProfileError } from '@yardmaster/profile';
import { MAX_KEY_LENGTH, getErrorMessage, type InputInfo, type JobError } from '@yardmaster/protocol';
import { toJobError, withErrorContext } from '../conversion/job-error.ts';
import { createInputScope } from '../conversion/scope.ts';
import { parseVars } from '../conversion/vars.ts';
import { ORDER_BY_NAMES } from '../definitions/option-text.ts';

const BATCH_TIMEOUT_MS = 1000;

interface KeyInput {
  id: string;
  info: InputInfo | undefined;
}

let cache: { revision: number; library: Library; expressions: Map<string, Expression> } | undefined;

function formatKey(value: unknown): string {
  const isScalar = ['string', 'number', 'boolean'].includes(typeof value) || isDecimal(value);
  if (!isScalar || value === '') throw new DataError('the key must be a number or text that is not empty');
  const key = isDecimal(value) ? value.toFixed() : String(value);
  if (key.length > MAX_KEY_LENGTH) throw new DataError(`the key is longer than ${MAX_KEY_LENGTH} characters`);
  return key;
}

function evaluateKey(source: string, job: KeyInput): string | JobError {
  const { library, expressions } = cache!;
  try {
    return withErrorContext('orderBy', () => {
      let expression = expressions.get(source);
      if (!expression) expressions.set(source, (expression = compileExpression(source, ORDER_BY_NAMES, library)));
      return formatKey(expression.evaluate({ input: createInputScope(job), vars: parseVars(job.info) }));
    });
  } catch (error) {
    return toJobError(error instanceof DataError ? error : new ProfileError(getErrorMessage(error)), job.info);
  }
}

/**
 * Computes the `orderBy` keys of as many leading `jobs` as possible within `BATCH_TIMEOUT_MS`. Returns `undefined` if
 * the `library` of `revision` has not been passed yet.
 */
export function computeOrderingKeys(
  source: string,
  jobs: KeyInput[],
  revision: number,
  library?: Library,
): (string | JobError)[] | undefined {
  if (library) cache = { revision, library, expressions: new Map() };
  if (cache?.revision !== revision) return undefined;
  const keys: (string | JobError)[] = [];
  const work = (): void => jobs.forEach((job) => keys.push(evaluateKey(source, job)));
  try {
    runInNewContext('work()', { work }, { timeout: BATCH_TIMEOUT_MS });
  } catch (error) {
    // The timeout error belongs to the other context, so it is not an instance of `Error` here.
    if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    if (keys.length === 0) keys.push({ kind: 'timeout', message: 'orderBy: the key took more than a second' });
  }
  return keys;
}
