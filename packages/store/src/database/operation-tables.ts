import type { AlertKind } from '@yardmaster/protocol';
import type { Generated } from 'kysely';

export interface OperationTables {
  /** A business key of a job. `folded` is the result of `normalizeBusinessKey`. */
  job_key: { folded: string; seq: number; name: string; value: string };
  /** One row for each job whose current status is `failed`. */
  failure: {
    seq: number;
    root: number;
    profile: string;
    at: number;
    resolved_at: number | null;
    resolved_by: string | null;
    note: string | null;
  };
  /** The job `replay_seq` repeats the job `seq` of the chain `root`. A retry of `seq` deletes its rows. */
  replay: {
    root: number;
    seq: number;
    replay_seq: number;
    replay_id: string;
    created_at: number;
    response: number | null;
    /** 1 if it supersedes a failure of that job or of a descendant, and so inherits the job's `orderBy` key. */
    replaces: 0 | 1;
  };
  /** A deleted job whose idempotency key is still retained. */
  spent_claim: { profile: string; seq: number; created_at: number };
  /** The state (`memory`) of an alert rule under `watch`. */
  watch: { rule: string; memory: string };
  incident: {
    id: Generated<number>;
    rule: string;
    /** The profile that is run to notify of the incident. */
    watcher: string;
    kind: AlertKind;
    subject: string;
    message: string;
    facts: string;
    opened_at: number;
    closed_at: number | null;
    alert_job: number | null;
    recovery_job: number | null;
    /** 1 while the notification job for its opening or closing has not been created. */
    owes: 0 | 1;
  };
  bulk: { id: string; started_at: number; running: 0 | 1; state: string };
}
