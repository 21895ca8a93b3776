import { getBackoffMs, type Report, type Work } from '@yardmaster/protocol';
import type { Catalog } from '../definitions/catalog.ts';
import { createErrorHandlerJob } from './on-error.ts';
import { setReportError } from './errors.ts';

const FIRST_DELAY_MS = 5000;
const MAX_DELAY_MS = 3_600_000;

/** A report that the database has rejected. `rejectionCount` includes the fallbacks that were rejected before it. */
export interface RejectedReport {
  report: Report;
  cause: Error;
  rejectionCount: number;
}

/**
 * Calls `record` with the next report to try, each with fewer rows: a failure with its `onError` job, the failure alone,
 * and then a retry, which frees the worker without an outcome. The retry is repeated until it is stored.
 */
export function recordFallbackReport(
  catalog: Catalog,
  job: Work,
  { report: { version, startedAt, endedAt }, cause, rejectionCount }: RejectedReport,
  record: (fallback: Report) => void,
): void {
  const fallback = setReportError(
    { status: 'failed', version, startedAt, endedAt },
    { kind: 'system', message: `the result cannot be stored: ${cause.message}` },
  );
  const child = rejectionCount === 1 && createErrorHandlerJob(catalog, job, fallback.error!, endedAt);
  if (child) fallback.children = [child];
  if (rejectionCount >= 3) {
    fallback.status = 'retry';
    fallback.retryInMs = getBackoffMs((job.attempts ?? 0) + 1, FIRST_DELAY_MS, MAX_DELAY_MS);
  }
  if (rejectionCount <= 3) record(fallback);
  else setTimeout(record, FIRST_DELAY_MS, fallback).unref();
}
