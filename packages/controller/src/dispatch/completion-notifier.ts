import type { CompletedClientJob, EndStatus, Payload } from '@yardmaster/protocol';
import type { AttemptResult, OpenJob, StoredJob } from '@yardmaster/store';

export type CompletedJob = Omit<CompletedClientJob, 'output'> & { output: Payload | undefined };

export function createCompletedJob(
  job: OpenJob,
  status: EndStatus,
  ending: AttemptResult,
  node: string | null,
): CompletedJob {
  const { version = null, startedAt = null, endedAt, error = null, output } = ending;
  const attempts = job.attempts + (startedAt === null ? 0 : 1);
  return {
    id: job.id,
    profile: job.profile,
    version,
    status,
    node,
    attempts,
    error,
    createdAt: job.createdAt,
    startedAt,
    endedAt,
    output,
  };
}

export function getStoredCompletion(job: StoredJob | undefined): CompletedJob | undefined {
  const outcome = job?.outcome;
  return outcome && { ...createCompletedJob(job, outcome.status, outcome, outcome.node), attempts: outcome.attempts };
}

/** Notifies listeners when this leader has recorded a job's completion. */
export class CompletionNotifier {
  #listeners = new Map<string, ((ended: CompletedJob) => void)[]>();

  /** Returns a function that removes `listener`. */
  on(id: string, listener: (ended: CompletedJob) => void): () => void {
    const listeners = this.#listeners.get(id);
    if (listeners) listeners.push(listener);
    else this.#listeners.set(id, [listener]);
    return () => {
      const others = this.#listeners.get(id)?.filter((other) => other !== listener);
      if (others?.length) this.#listeners.set(id, others);
      else this.#listeners.delete(id);
    };
  }

  notify(job: OpenJob, status: EndStatus, ending: AttemptResult, node: string | null): void {
    const listeners = this.#listeners.size > 0 ? this.#listeners.get(job.id) : undefined;
    if (!listeners) return;
    this.#listeners.delete(job.id);
    const ended = createCompletedJob(job, status, ending, node);
    for (const listener of listeners) listener(ended);
  }
}
