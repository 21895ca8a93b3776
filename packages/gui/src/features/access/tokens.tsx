import { Button, CopyButton, NativeSelect, TextInput } from '@mantine/core';
import type { CreatedToken } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { useAllPages, SLOW_POLL_INTERVAL_MS } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { DialogButton, DialogForm, DeleteButton, getTextField } from '../../components/dialog.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { Callout } from '../../components/status.tsx';
import { RelativeTime, Time } from '../../components/time.tsx';
import { AdminPage, ResourceTable } from './admin-page.tsx';
import { readGrant, ROLE_COLUMNS, RoleFields } from './role-fields.tsx';

const LIFETIMES = [
  { value: '30d', label: 'In 30 days' },
  { value: '90d', label: 'In 90 days' },
  { value: '365d', label: 'In a year' },
  { value: '', label: 'Never' },
];

function createToken(fields: FormData): Promise<CreatedToken> {
  const json = {
    ...readGrant(fields),
    name: getTextField(fields, 'name'),
    expiresIn: getTextField(fields, 'expiresIn') || undefined,
  };
  return api.call('POST /tokens', { json });
}

function renderCreatedToken({ token }: CreatedToken): ReactNode {
  // Browsers offer the clipboard only over HTTPS and on loopback.
  const copy = isSecureContext && (
    <CopyButton value={token}>
      {({ copy, copied }) => <Button onClick={copy}>{copied ? 'Copied' : 'Copy'}</Button>}
    </CopyButton>
  );
  return (
    <>
      <Callout severity="warning" actions={copy}>
        Copy the token now. It is not shown again.
      </Callout>
      <TextInput
        label="Token"
        value={token}
        readOnly
        classNames={{ input: 'mono' }}
        onFocus={({ target }) => target.select()}
      />
    </>
  );
}

export function TokensPage(): ReactNode {
  return (
    <AdminPage
      actions={
        <DialogButton label="New token" title="New token" variant="filled" width={500}>
          <DialogForm verb="Create" action={createToken} renderResult={renderCreatedToken}>
            <TextInput
              label="Name"
              name="name"
              description="The program that will use it"
              autoComplete="off"
              required
              data-autofocus
            />
            <RoleFields />
            <NativeSelect label="Expires" name="expiresIn" data={LIFETIMES} defaultValue="365d" />
          </DialogForm>
        </DialogButton>
      }
    >
      <ResourceTable
        label="Tokens"
        query={useAllPages('GET /tokens', { refetchInterval: SLOW_POLL_INTERVAL_MS })}
        empty={
          <EmptyState title="No tokens yet">
            Programs and the command line sign in with one. Choose “New token”.
          </EmptyState>
        }
        columns={[
          ...ROLE_COLUMNS,
          { title: 'Expires', cell: ({ expiresAt }) => (expiresAt ? <RelativeTime value={expiresAt} /> : 'never') },
          { title: 'Author', minor: true, cell: ({ author }) => author },
          { title: 'Created', minor: true, cell: ({ createdAt }) => <Time value={createdAt} /> },
        ]}
        buttons={({ name }) => (
          <DeleteButton
            inRow
            verb="Revoke"
            name={name}
            action={() => api.call('DELETE /tokens/:name', { params: { name } })}
          >
            Whatever uses this token is refused from now on.
          </DeleteButton>
        )}
      />
    </AdminPage>
  );
}
