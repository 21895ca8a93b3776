import type { JobSummary } from '@yardmaster/api';
import type { JobStatus } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { formatDuration } from '../../components/format.ts';
import { JobLink, encodePath } from '../../components/links.tsx';
import { StatusLabel, STATUS_SEVERITIES } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';

export const STATUSES: JobStatus[] = ['queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled'];

export function isOpen({ status }: JobSummary): boolean {
  return status === 'queued' || status === 'running' || status === 'waiting';
}

export function formatRunTime({ startedAt, endedAt }: Pick<JobSummary, 'startedAt' | 'endedAt'>): string | null {
  return startedAt && endedAt && formatDuration(Date.parse(endedAt) - Date.parse(startedAt));
}

function InputAndError({ job: { name, error, status } }: { job: JobSummary }): ReactNode {
  // An error in the data starts with the input's name already.
  const showsName = name && !error?.message.startsWith(name);
  return (
    <span title={error?.message}>
      {showsName && `${name} `}
      {error && (
        <span className="severity-text" data-severity={STATUS_SEVERITIES[status]}>
          {error.message}
        </span>
      )}
    </span>
  );
}

export function JobTable({ label, jobs, empty }: { label: string; jobs: JobSummary[]; empty?: ReactNode }): ReactNode {
  return (
    <Table
      label={label}
      rows={jobs}
      rowKey={({ id }) => id}
      link={({ id }) => encodePath`/jobs/${id}`}
      empty={empty}
      columns={[
        { title: 'Job', minWidth: 100, cell: ({ id }) => <JobLink id={id} /> },
        { title: 'State', minWidth: 104, cell: ({ status }) => <StatusLabel value={status} /> },
        { title: 'Profile', minWidth: 110, cell: ({ profile }) => profile },
        { title: 'Input and error', layout: 'fill', cell: (job) => <InputAndError job={job} /> },
        { title: 'Node', minor: true, cell: ({ node }) => <span className="muted">{node}</span> },
        { title: 'Attempts', minor: true, layout: 'end', cell: ({ attempts }) => attempts },
        { title: 'Duration', minWidth: 72, minor: true, layout: 'end', cell: formatRunTime },
        { title: 'Accepted', layout: 'end', cell: ({ createdAt }) => <Time value={createdAt} /> },
      ]}
    />
  );
}
