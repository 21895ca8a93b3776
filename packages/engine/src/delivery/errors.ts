import { redactText } from '@yardmaster/formats';
import { getBackoffMs, type JobError, type Report } from '@yardmaster/protocol';
import type { ProfileSpec } from '../definitions/profile-schema.ts';

const MAX_MESSAGE_LENGTH = 4000;
const MAX_RETRY_AFTER_MS = 24 * 3_600_000;

/** The next response is disabled, or its target is unreachable. The job is blocked, and has not failed. */
export class DeliveryBlockedError extends Error {
  readonly blockKey: string;

  constructor(blockKey: string) {
    super(`the job waits at ${blockKey}`);
    this.blockKey = blockKey;
  }
}

/** The profile, or a definition that it references, has been saved since the next response was planned. */
export class OutdatedPlanError extends Error {}

/** Rendering a response's options or output failed. The error is deterministic, so it is not retried. */
export class PlanningError extends Error {
  readonly error: JobError;

  constructor(error: JobError) {
    super(error.message);
    this.error = error;
  }
}

/** Sets `error` and the status on `report`: `retry` if `retry` is given and attempts remain, otherwise `failed`. */
export function setReportError(
  report: Report,
  error: JobError,
  retry?: { rule: ProfileSpec['retry']; attempt: number; afterMs?: number | undefined },
): Report {
  report.error = { ...error, message: redactText(error.message).slice(0, MAX_MESSAGE_LENGTH) };
  report.status = 'failed';
  if (retry && retry.attempt < retry.rule.attempts) {
    report.status = 'retry';
    const requestedDelayMs = Math.min(retry.afterMs ?? 0, MAX_RETRY_AFTER_MS);
    report.retryInMs = Math.max(requestedDelayMs, getBackoffMs(retry.attempt, retry.rule.delay, retry.rule.maxDelay));
  }
  return report;
}
