import { TextInput } from '@mantine/core';
import type { UserView } from '@yardmaster/api';
import { OIDC_USER_PREFIX } from '@yardmaster/protocol';
import { type ReactNode, useState } from 'react';
import { useAllPages, SLOW_POLL_INTERVAL_MS } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { DialogButton, DialogForm, NewPasswordInput, DeleteButton, getTextField } from '../../components/dialog.tsx';
import { RelativeTime, Time } from '../../components/time.tsx';
import { AdminPage, ResourceTable } from './admin-page.tsx';
import { readGrant, ROLE_COLUMNS, RoleFields } from './role-fields.tsx';

function UserForm(props: { user?: UserView }): ReactNode {
  // Saving must not undo a change of rights that was made since the form was opened.
  const [user] = useState(props.user);
  function save(fields: FormData): Promise<unknown> {
    const grant = readGrant(fields);
    const password = getTextField(fields, 'password');
    if (!user) return api.call('POST /users', { json: { ...grant, password, name: getTextField(fields, 'name') } });
    return api.call('PATCH /users/:name', {
      params: { name: user.name },
      json: { ...grant, password: password || undefined, expected: { role: user.role, profiles: user.profiles } },
    });
  }
  return (
    <DialogForm verb="Save" action={save} successMessage="The user is saved.">
      {!user && <TextInput label="Name" name="name" autoComplete="off" required data-autofocus />}
      <NewPasswordInput label="Password" required={!user} />
      <RoleFields principal={user} />
    </DialogForm>
  );
}

export function UsersPage(): ReactNode {
  return (
    <AdminPage
      actions={
        <DialogButton label="New user" title="New user" variant="filled">
          <UserForm />
        </DialogButton>
      }
    >
      <ResourceTable
        label="Users"
        query={useAllPages('GET /users', { refetchInterval: SLOW_POLL_INTERVAL_MS })}
        columns={[
          ...ROLE_COLUMNS,
          {
            title: 'Last login',
            cell: ({ lastLoginAt }) => (lastLoginAt ? <RelativeTime value={lastLoginAt} /> : 'never'),
          },
          { title: 'Created', minor: true, cell: ({ createdAt }) => <Time value={createdAt} /> },
        ]}
        buttons={(user) => (
          <>
            {!user.name.startsWith(OIDC_USER_PREFIX) && (
              <DialogButton size="compact-xs" label="Edit" aria-label={`Edit ${user.name}`} title={`Edit ${user.name}`}>
                <UserForm user={user} />
              </DialogButton>
            )}
            <DeleteButton
              inRow
              name={user.name}
              action={() => api.call('DELETE /users/:name', { params: { name: user.name } })}
            >
              {user.name.startsWith(OIDC_USER_PREFIX)
                ? 'The user is logged out. Whether they can sign in again is up to the identity provider.'
                : 'The user is logged out and cannot log in again.'}
            </DeleteButton>
          </>
        )}
      />
    </AdminPage>
  );
}
