import { isUtf8 } from 'node:buffer';
import { stringifyJson } from '@yardmaster/formats';
import { isStored, getPayloadSize, type Child, type JobError, type Work } from '@yardmaster/protocol';
import type { Catalog } from '../definitions/catalog.ts';
import { getInheritedInfo } from '../conversion/scope.ts';
import { parseVars } from '../conversion/vars.ts';

const ERROR_STEP_PREFIX = 'error-';
const MAX_EMBEDDED_INPUT_BYTES = 32 * 1024;

/** Whether job `id` is an `onError` job or a descendant of one. */
export function isErrorHandlerJob(id: string): boolean {
  return id.includes(`.${ERROR_STEP_PREFIX}`);
}

/**
 * Creates the `onError` job, to be recorded with the failure. Returns `undefined` if `failed` is itself an error
 * handler.
 */
export function createErrorHandlerJob(
  catalog: Catalog,
  failed: Work,
  { message, kind, line }: JobError,
  now: number,
): Child | undefined {
  const { id, profile, input, info } = failed;
  const onError = catalog.profiles.get(profile)?.spec?.onError;
  if (!onError || isErrorHandlerJob(id)) return undefined;
  const error = { job: id, profile, message, kind, line: line ?? null };
  const vars = stringifyJson({ ...parseVars(info), error });
  // A manually retried job may fail again, and each failure needs a unique id.
  const child = { step: ERROR_STEP_PREFIX + now.toString(36), profile: onError.profile, via: 'balanced' } as const;
  if (onError.send === 'input') {
    const { name, contentType, headers } = info ?? {};
    return { ...child, input, info: { ...getInheritedInfo(info), name, contentType, headers, vars } };
  }

  const isEmbedded = !isStored(input) && input.length <= MAX_EMBEDDED_INPUT_BYTES && isUtf8(input);
  const report = {
    job: { id, profile },
    error: { message, kind, line: error.line },
    input: {
      name: info?.name ?? null,
      contentType: info?.contentType ?? null,
      size: getPayloadSize(input),
      text: isEmbedded ? Buffer.from(input).toString() : null,
    },
  };
  return {
    ...child,
    input: Buffer.from(JSON.stringify(report)),
    info: { ...getInheritedInfo(info), name: `${id}.error.json`, contentType: 'application/json', vars },
  };
}
