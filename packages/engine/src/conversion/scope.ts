import type { InputInfo } from '@yardmaster/protocol';
import type { JobContext } from './conversion.ts';

const NONE: Readonly<Record<string, string>> = Object.freeze({});

export interface InputScope {
  name: string;
  stem: string;
  contentType: string | undefined;
  headers: Record<string, string>;
  query: Record<string, string>;
  params: Record<string, string>;
  scheduledAt: string | undefined;
}

/** Returns the value of `input` in expressions. The name defaults to the job id. */
export function createInputScope({ id, info }: Pick<JobContext, 'id' | 'info'>): InputScope {
  return {
    name: info?.name ?? id,
    stem: info?.name === undefined ? id : getFileStem(info.name),
    contentType: info?.contentType,
    headers: info?.headers ?? NONE,
    query: info?.query ?? NONE,
    params: info?.params ?? NONE,
    scheduledAt: info?.scheduledAt,
  };
}

/** Returns the value of `job` in expressions. */
export function createJobScope({ id, attempt, node }: JobContext): Pick<JobContext, 'id' | 'attempt' | 'node'> {
  return { id, attempt, node };
}

/** `orders` for `orders.csv` and for `orders.csv.gz`. */
export function getFileStem(name: string): string {
  const dot = name.lastIndexOf('.');
  if (dot <= name.lastIndexOf('/') + 1) return name;
  const stem = name.slice(0, dot);
  return name.length - dot === 3 && name.slice(dot).toLowerCase() === '.gz' ? getFileStem(stem) : stem;
}

/** Returns the fields of `parent` that every job of a chain inherits. */
export function getInheritedInfo(parent: InputInfo | undefined): InputInfo {
  const info: InputInfo = {};
  if (parent?.query) info.query = parent.query;
  if (parent?.params) info.params = parent.params;
  if (parent?.scheduledAt) info.scheduledAt = parent.scheduledAt;
  if (parent?.vars) info.vars = parent.vars;
  if (parent?.alternativeVars) info.alternativeVars = parent.alternativeVars;
  if (parent?.acknowledgement) info.acknowledgement = 'sent';
  return info;
}
