import type { LocalResult, TestResult } from '@yardmaster/engine';
import type { Payload } from '@yardmaster/protocol';
import type { VariableOptions } from '../variables/options.ts';

export type ThreadRequest = { profile: string; variableOptions: VariableOptions } & (
  { type: 'run'; input: Payload; name?: string; directory: string } | { type: 'test' }
);

export type ThreadEvent =
  /** Restarts the timeout, with `ms` milliseconds. */
  | { type: 'timeout'; ms: number }
  | { type: 'progress'; bytes: number }
  | { type: 'converted'; result: LocalResult }
  | { type: 'tested'; result: TestResult }
  | { type: 'done'; error?: string };
