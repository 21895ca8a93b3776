import type { Role } from './access.ts';

/** The size limit for the JSON of a wait's data, a task's result and a message's body. */
export const MAX_WAIT_DATA_BYTES = 1024 * 1024;

/** For `orderBy` keys and message keys, in characters. */
export const MAX_KEY_LENGTH = 200;

export const FIELD_TYPES = ['text', 'number', 'integer', 'boolean', 'date', 'choice'] as const;

export interface FormField {
  type: (typeof FIELD_TYPES)[number];
  label?: string | undefined;
  optional: boolean;
  /** The allowed values of a `choice`. */
  options?: string[] | undefined;
  /** Bounds of a number, or of a text's length. */
  min?: number | undefined;
  max?: number | undefined;
}

export const TASK_ROLES = ['operator', 'admin'] as const satisfies Role[];
export type TaskRole = (typeof TASK_ROLES)[number];

export interface TaskCondition {
  kind: 'task';
  title: string;
  description?: string | undefined;
  form?: Record<string, FormField> | undefined;
  assignee?: string | undefined;
  role: TaskRole;
  dueMs?: number | undefined;
  escalate?: { assignee?: string | undefined; role?: TaskRole | undefined; profile?: string | undefined } | undefined;
}

export interface MessageCondition {
  kind: 'message';
  key: string;
  dueMs: number;
  onTimeout?: string | undefined;
}

export interface FanInCondition {
  kind: 'fan-in';
  /** The number of child jobs that the response created. */
  children: number;
}

/** The condition on which a chain continues. It is stored in `wait.terms`, so later releases must read it. */
export type WaitCondition = TaskCondition | MessageCondition | FanInCondition;

export const WAIT_KINDS = ['task', 'message', 'fan-in'] as const;
export const WAIT_STATUSES = ['open', 'completed', 'timed-out', 'cancelled'] as const;
export type WaitStatus = (typeof WAIT_STATUSES)[number];

/** Completes the oldest wait for `key`, or is retained for `keepMs` for a future one. */
export interface SentMessage {
  key: string;
  keepMs: number;
}

/** The suffix of a fan-in's step, whose prefix matches its children's: `2-all` waits for `2-1` and `2-2`. */
export const FAN_IN_SUFFIX = '-all';
