import { Checkbox, SegmentedControl } from '@mantine/core';
import type { TaskSummary } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useSession } from '../../api/session.ts';
import { TextFilter, useQueryFilters } from '../../components/filters.tsx';
import { ProfileName, encodePath } from '../../components/links.tsx';
import { Page } from '../../components/page.tsx';
import { PagedTable } from '../../components/paged-table.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { StatusIndicator, StatusLabel } from '../../components/status.tsx';
import { RelativeTime } from '../../components/time.tsx';

export function TaskState({ task }: { task: TaskSummary }): ReactNode {
  return task.overdue ? (
    <StatusIndicator severity="error">overdue</StatusIndicator>
  ) : (
    <StatusLabel value={task.status} />
  );
}

export function formatAssignee({ assignee, role }: TaskSummary): string {
  return assignee ?? `any ${role}`;
}

export function InboxPage(): ReactNode {
  const [filters, change] = useQueryFilters<'GET /tasks'>(['status', 'assignee', 'profile', 'overdue']);
  const { name } = useSession();
  const { status = 'open' } = filters;
  const isOpen = status === 'open';
  return (
    <Page title="Tasks">
      <div className="filters">
        <SegmentedControl
          size="xs"
          aria-label="Status"
          data={[
            { value: 'open', label: 'Open' },
            { value: 'completed', label: 'Completed' },
            { value: 'cancelled', label: 'Cancelled' },
          ]}
          value={status}
          onChange={(chosen) => change({ status: chosen, overdue: '' })}
        />
        <TextFilter label="Profile" value={filters.profile} onChange={(profile) => change({ profile })} />
        <Checkbox
          size="xs"
          mx="xs"
          label="Assigned to me"
          checked={filters.assignee === name}
          onChange={({ target }) => change({ assignee: target.checked ? name : '' })}
        />
        {isOpen && (
          <Checkbox
            size="xs"
            label="Overdue"
            checked={filters.overdue !== undefined}
            onChange={({ target }) => change({ overdue: target.checked ? 'true' : '' })}
          />
        )}
      </div>
      <PagedTable
        label="Tasks"
        operation="GET /tasks"
        query={filters}
        rowKey={({ id }) => id}
        link={({ id }) => encodePath`/tasks/${id}`}
        empty={
          <EmptyState title={`No ${status} task is here`}>
            A profile asks a person with a response of the type <code>task</code>.
          </EmptyState>
        }
        columns={[
          {
            title: 'Task',
            layout: 'fill',
            cell: ({ id, title }) => <Link to={encodePath`/tasks/${id}`}>{title}</Link>,
          },
          { title: 'Status', cell: (task) => <TaskState task={task} /> },
          isOpen ? { title: 'For', cell: formatAssignee } : { title: 'By', cell: ({ endedBy }) => endedBy },
          { title: 'Profile', minor: true, cell: ({ profile }) => <ProfileName name={profile} /> },
          { title: 'Created', minor: true, cell: ({ createdAt }) => <RelativeTime value={createdAt} /> },
          isOpen
            ? { title: 'Due', cell: ({ dueAt }) => dueAt && <RelativeTime value={dueAt} /> }
            : { title: 'Ended', cell: ({ endedAt }) => endedAt && <RelativeTime value={endedAt} /> },
        ]}
      />
    </Page>
  );
}
