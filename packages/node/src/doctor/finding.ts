import type { Inspection } from '@yardmaster/store';
import type { Settings } from '../config/settings.ts';

export type CheckName = 'settings' | 'versions' | 'database' | 'secret' | 'ports' | 'nodes' | 'clock' | 'disk';

/** A problem keeps a node from starting or working, or puts data at risk. A warning does neither yet. */
export type CheckResult =
  { status: 'ok'; message: string } | { status: 'warning' | 'problem'; message: string; fix: string };

export type Finding = { check: CheckName } & CheckResult;

/** The inputs of all checks. */
export interface CheckContext {
  settings: Settings;
  /** Missing if there is no database yet, or it cannot be read. */
  database: Inspection | undefined;
}

export const createOkResult = (message: string): CheckResult => ({ status: 'ok', message });
export const createWarning = (message: string, fix: string): CheckResult => ({ status: 'warning', message, fix });
export const createProblem = (message: string, fix: string): CheckResult => ({ status: 'problem', message, fix });
