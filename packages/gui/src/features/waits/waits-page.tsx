import type { WaitView } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { FAST_POLL_INTERVAL_MS, SLOW_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { ChoiceFilter, TextFilter, useQueryFilters } from '../../components/filters.tsx';
import { JobLink, ProfileName, encodePath, withQuery } from '../../components/links.tsx';
import { Panel } from '../../components/page.tsx';
import { PagedTable } from '../../components/paged-table.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { RelativeTime } from '../../components/time.tsx';
import { WaitingPage } from './waiting-page.tsx';

function Cancel({ id }: { id: string }): ReactNode {
  return (
    <DialogButton size="compact-xs" label="Cancel" aria-label={`Cancel the wait ${id}`} title="Stop waiting?">
      <DialogForm verb="Cancel the wait" danger action={() => api.call('POST /waits/:id/cancel', { params: { id } })}>
        Its chain does not continue. This cannot be undone.
      </DialogForm>
    </DialogButton>
  );
}

function useColumns(): (Column<WaitView> | false)[] {
  const canOperate = useHasRole('operator');
  return [
    { title: 'Job', cell: ({ job }) => <JobLink id={job} /> },
    { title: 'Profile', minor: true, cell: ({ profile }) => <ProfileName name={profile} /> },
    {
      title: 'Waits for',
      layout: 'fill',
      cell: ({ id, kind, reason }) =>
        kind === 'task' && canOperate ? <Link to={encodePath`/tasks/${id}`}>{reason}</Link> : reason,
    },
    { title: 'Then', minor: true, cell: ({ next }) => next && <ProfileName name={next} /> },
    { title: 'Since', minor: true, cell: ({ createdAt }) => <RelativeTime value={createdAt} /> },
    { title: 'Due', cell: ({ dueAt }) => dueAt && <RelativeTime value={dueAt} /> },
    canOperate && { title: 'Actions', untitled: true, cell: ({ id }) => <Cancel id={id} /> },
  ];
}

/** The first 10 open waits of the chain `root`. */
export function useChainWaits(root: string): WaitView[] {
  const { data } = useApi('GET /waits', {
    query: { root, limit: 10 },
    refetchInterval: (page) => (page?.items.length ? FAST_POLL_INTERVAL_MS : SLOW_POLL_INTERVAL_MS),
  });
  return data?.items ?? [];
}

export function ChainWaits({ root }: { root: string }): ReactNode {
  const [waits, columns] = [useChainWaits(root), useColumns()];
  if (waits.length === 0) return null;
  return (
    <Panel title="The chain waits" actions={<Link to={withQuery('/waiting/chains', { root })}>List all</Link>}>
      <Table label="Waits" rows={waits} rowKey={({ id }) => id} columns={columns} />
    </Panel>
  );
}

export function WaitsPage(): ReactNode {
  const [filters, change] = useQueryFilters<'GET /waits'>(['kind', 'profile', 'root']);
  return (
    <WaitingPage>
      <div className="filters">
        <ChoiceFilter
          label="Kind"
          choices={['task', 'message', 'fan-in']}
          value={filters.kind}
          onChange={(kind) => change({ kind })}
        />
        <TextFilter label="Profile" value={filters.profile} onChange={(profile) => change({ profile })} />
        <TextFilter label="Chain" value={filters.root} onChange={(root) => change({ root })} />
      </div>
      <PagedTable
        label="Waits"
        operation="GET /waits"
        query={filters}
        rowKey={({ id }) => id}
        empty={
          <EmptyState title="No chain waits">A chain can wait for a task, a message, or the end of a split.</EmptyState>
        }
        columns={useColumns()}
      />
    </WaitingPage>
  );
}

export function MessagesPage(): ReactNode {
  return (
    <WaitingPage>
      <PagedTable
        label="Early messages"
        operation="GET /messages"
        rowKey={(_, index) => index}
        empty={
          <EmptyState title="No message is early">
            A message that comes before its chain waits for it is kept here.
          </EmptyState>
        }
        columns={[
          { title: 'Key', layout: 'fill', cell: ({ key }) => <code>{key}</code> },
          { title: 'From', cell: ({ sender }) => sender },
          { title: 'Received', cell: ({ createdAt }) => <RelativeTime value={createdAt} /> },
          { title: 'Expires', cell: ({ expiresAt }) => <RelativeTime value={expiresAt} /> },
        ]}
      />
    </WaitingPage>
  );
}
