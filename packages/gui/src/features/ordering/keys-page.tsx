import { Button } from '@mantine/core';
import type { ReactNode } from 'react';
import { useAction } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { callWithConfirmation } from '../../components/confirmation.tsx';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { ChoiceFilter, TextFilter, useQueryFilters } from '../../components/filters.tsx';
import { formatCount } from '../../components/format.ts';
import { JobLink, ProfileName } from '../../components/links.tsx';
import { PagedTable } from '../../components/paged-table.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { StatusLabel } from '../../components/status.tsx';
import { RelativeTime } from '../../components/time.tsx';
import { WaitingPage } from '../waits/waiting-page.tsx';

function StuckKeyActions({ job }: { job: string }): ReactNode {
  const retry = useAction(
    () => callWithConfirmation('Retry', (query) => api.call('POST /keys/:id/retry', { params: { id: job }, query })),
    {
      successMessage: 'What failed is queued again.',
    },
  );
  return (
    <div className="actions">
      <Button
        size="compact-xs"
        aria-label={`Retry job ${job}`}
        loading={retry.isPending}
        onClick={() => retry.mutate()}
      >
        Retry
      </Button>
      <DialogButton size="compact-xs" label="Skip" aria-label={`Skip job ${job}`} title={`Skip job ${job}?`}>
        <DialogForm
          verb="Skip it"
          danger
          action={() => api.call('POST /keys/:id/skip', { params: { id: job } })}
          successMessage="The key is released."
        >
          The next job of this key starts. What failed stays failed, and runs out of its order if you retry it later.
        </DialogForm>
      </DialogButton>
    </div>
  );
}

export function KeysPage(): ReactNode {
  const [filters, change] = useQueryFilters<'GET /keys'>(['profile', 'status', 'key']);
  const canOperate = useHasRole('operator');
  return (
    <WaitingPage>
      <div className="filters">
        <ChoiceFilter
          label="Status"
          choices={['held', 'stuck']}
          value={filters.status}
          onChange={(status) => change({ status })}
        />
        <TextFilter label="Profile" value={filters.profile} onChange={(profile) => change({ profile })} />
        {canOperate && filters.profile && (
          <TextFilter label="Key" value={filters.key} onChange={(key) => change({ key })} />
        )}
      </div>
      <PagedTable
        label="Keys"
        operation="GET /keys"
        query={{ ...filters, key: filters.profile && filters.key }}
        rowKey={({ job }) => job}
        empty={
          <EmptyState title="No key is held">
            With <code>orderBy</code>, a job holds its key until its chain has ended. A failure leaves the key stuck.
          </EmptyState>
        }
        columns={[
          { title: 'Profile', cell: ({ profile }) => <ProfileName name={profile} /> },
          canOperate && { title: 'Key', layout: 'fill', cell: ({ key }) => <code>{key}</code> },
          { title: 'Status', cell: ({ status }) => <StatusLabel value={status} /> },
          { title: 'Held by', cell: ({ job }) => <JobLink id={job} /> },
          { title: 'Accepted', minor: true, cell: ({ acceptedAt }) => <RelativeTime value={acceptedAt} /> },
          {
            title: 'Waiting jobs',
            layout: 'end',
            cell: (key) => `${formatCount(key.waiting)}${key.waitingIsExact ? '' : '+'}`,
          },
          canOperate && {
            title: 'Actions',
            untitled: true,
            cell: ({ job, status }) => status === 'stuck' && <StuckKeyActions job={job} />,
          },
        ]}
      />
    </WaitingPage>
  );
}
