import type { JobFilter } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { formatCount } from './format.ts';

/** Template tag that URL-encodes each value as one path segment: encodePath`/jobs/${id}`. */
export function encodePath(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Appends the non-empty values of `query` to the page path `path`. */
export function withQuery(path: string, query: object): string {
  const entries = Object.entries(query).filter(([, value]) => value != null && value !== '');
  return entries.length === 0 ? path : `${path}?${new URLSearchParams(entries as string[][])}`;
}

export function getJobsUrl(filter: JobFilter): string {
  return withQuery('/jobs', filter);
}

export function JobLink({ id }: { id: string }): ReactNode {
  return (
    <Link className="mono" to={encodePath`/jobs/${id}`}>
      {id}
    </Link>
  );
}

export function ProfileName({ name }: { name: string }): ReactNode {
  return <Link to={name.startsWith('@') ? getJobsUrl({ profile: name }) : encodePath`/profiles/${name}`}>{name}</Link>;
}

/** A job count that links to the matching jobs. */
export function JobCount({ value, filter }: { value: number; filter: JobFilter }): ReactNode {
  if (value === 0) return <span className="muted">0</span>;
  return (
    <Link
      to={getJobsUrl(filter)}
      className="severity-text"
      data-severity={filter.status === 'failed' ? 'error' : 'info'}
    >
      {formatCount(value)}
    </Link>
  );
}
