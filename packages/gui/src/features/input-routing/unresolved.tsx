import { Button, Group, NativeSelect } from '@mantine/core';
import type { UnresolvedView } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { useAction, useAllPages } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { callWithConfirmation } from '../../components/confirmation.tsx';
import { DialogButton, DialogForm, DeleteButton, getTextField } from '../../components/dialog.tsx';
import { formatBytes } from '../../components/format.ts';
import { ProfileName } from '../../components/links.tsx';
import { usePagedList } from '../../components/paged-table.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { InputList } from './input-page.tsx';

function AssignForm({ id, claimants }: UnresolvedView): ReactNode {
  const otherProfiles = useAllPages('GET /profiles').data?.flatMap(({ name }) =>
    claimants.includes(name) ? [] : name,
  );
  const assign = (fields: FormData) =>
    api.call('POST /unresolved/:id/assign', { params: { id }, json: { profile: getTextField(fields, 'profile') } });
  return (
    <DialogForm verb="Assign" action={assign} successMessage={`${id} is assigned.`}>
      <NativeSelect
        label="Profile"
        name="profile"
        data={[
          { group: 'Sharing this source', items: claimants },
          { group: 'Others', items: otherProfiles ?? [] },
        ]}
        required
        data-autofocus
      />
    </DialogForm>
  );
}

function UnresolvedActions(input: UnresolvedView): ReactNode {
  const { id } = input;
  const retry = useAction(
    () => callWithConfirmation('Retry', (query) => api.call('POST /jobs/:id/retry', { params: { id }, query })),
    {
      successMessage: `${id} is offered again.`,
    },
  );
  return (
    <Group gap={4} wrap="nowrap">
      <DialogButton label="Assign" aria-label={`Assign ${id}`} title={`Assign ${id}`} size="compact-xs">
        <AssignForm {...input} />
      </DialogButton>
      <Button
        size="compact-xs"
        aria-label={`Offer again: ${id}`}
        loading={retry.isPending}
        onClick={() => retry.mutate()}
      >
        Offer again
      </Button>
      <DeleteButton
        inRow
        verb="Dismiss"
        name={id}
        action={() => api.call('POST /unresolved/:id/dismiss', { params: { id } })}
      >
        No profile gets this input. Its job is cancelled, and keeps it until that job is cleaned up.
      </DeleteButton>
    </Group>
  );
}

export function UnresolvedPage(): ReactNode {
  return (
    <InputList
      label="Unresolved input"
      list={usePagedList('GET /unresolved')}
      empty={
        <EmptyState title="Nothing is unresolved">
          Input of a shared directory or path that no profile claims shows here.
        </EmptyState>
      }
      columns={[
        { title: 'Source', cell: ({ source }) => <ProfileName name={source} /> },
        { title: 'Name', cell: ({ name }) => name },
        { title: 'Size', minor: true, cell: (input) => formatBytes(input.size) },
        { title: 'Reason', layout: 'wrap', cell: ({ reason }) => <span className="muted">{reason}</span> },
        { title: 'Actions', cell: (input) => <UnresolvedActions {...input} /> },
      ]}
    />
  );
}
