import type { TargetError } from '@yardmaster/connectors';
import { redactText } from '@yardmaster/formats';
import { findRestoreBlockKey, formatBlockKey, getRootId } from '@yardmaster/protocol';
import { type Catalog, isPartDisabled } from '../definitions/catalog.ts';
import type { CircuitBreakerCache } from './circuit-breaker-cache.ts';
import { DeliveryBlockedError } from './errors.ts';

/**
 * Throws `DeliveryBlockedError` if a response is disabled, its circuit breaker is open, or a restore blocks the job.
 */
export class DeliveryGuard {
  readonly #worker: { catalog: Catalog; circuitBreakers: CircuitBreakerCache };
  readonly #response: { job: string; profile: string; part: string; breakerId: string };
  readonly #getTargetHost: () => string;

  /** `getTargetHost` is called only while some circuit breaker is open, or to open one. */
  constructor(
    worker: { catalog: Catalog; circuitBreakers: CircuitBreakerCache },
    response: { job: string; profile: string; part: string; breakerId: string },
    getTargetHost: () => string,
  ) {
    this.#worker = worker;
    this.#response = response;
    this.#getTargetHost = getTargetHost;
  }

  assertEnabled(): void {
    const { profile, part } = this.#response;
    if (isPartDisabled(this.#worker.catalog, profile, part))
      throw new DeliveryBlockedError(formatBlockKey({ profile, part }));
  }

  assertNotBlocked(): void {
    const { catalog, circuitBreakers } = this.#worker;
    const restoreHold = findRestoreBlockKey(catalog.switchedOff, getRootId(this.#response.job));
    if (restoreHold) throw new DeliveryBlockedError(restoreHold);
    this.assertEnabled();
    if (!circuitBreakers.areAllClosed && !circuitBreakers.allowsJob(this.#blockKey, this.#response.job))
      throw new DeliveryBlockedError(this.#blockKey);
  }

  recordReachable(): void {
    const { circuitBreakers } = this.#worker;
    if (!circuitBreakers.areAllClosed) circuitBreakers.recordStatus({ gate: this.#blockKey });
  }

  /** A rejection shows that the target is reachable. Throws `DeliveryBlockedError` if the target's storage is full. */
  recordError({ message, advice: { down, full, retryAfterMs } }: TargetError, isLastAttempt: boolean): void {
    if (!down) return this.recordReachable();
    const { circuitBreakers } = this.#worker;
    const outage = {
      job: this.#response.job,
      message: redactText(message),
      isLast: isLastAttempt && !full,
      retryAfterMs,
    };
    circuitBreakers.recordStatus({ gate: this.#blockKey, down: outage });
    if (full) throw new DeliveryBlockedError(this.#blockKey);
  }

  get #blockKey(): string {
    const { profile, breakerId } = this.#response;
    return formatBlockKey({ profile, part: breakerId, host: this.#getTargetHost() });
  }
}
