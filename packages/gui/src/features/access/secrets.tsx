import { Textarea, TextInput } from '@mantine/core';
import type { DefinitionSummary } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { useAllPages, SLOW_POLL_INTERVAL_MS } from '../../api/queries.ts';
import { createIfMatchHeader, api } from '../../api/request.ts';
import { DialogButton, DialogForm, DeleteButton, getTextField } from '../../components/dialog.tsx';
import { EmptyState } from '../../components/query-states.tsx';
import { Time } from '../../components/time.tsx';
import { AdminPage, ResourceTable } from './admin-page.tsx';

function SecretForm({ name, version }: Partial<DefinitionSummary>): ReactNode {
  // A save must not overwrite a concurrent change, since a secret cannot be recovered.
  const [headers] = useState(version === undefined ? { 'If-None-Match': '*' } : createIfMatchHeader(version));
  function save(fields: FormData): Promise<unknown> {
    return api.call('PUT /secrets/:name', {
      params: { name: name ?? getTextField(fields, 'name') },
      body: getTextField(fields, 'value'),
      headers,
    });
  }
  return (
    <DialogForm verb="Save" action={save} successMessage="The secret is live on every node.">
      {!name && <TextInput label="Name" name="name" autoComplete="off" required data-autofocus />}
      <Textarea
        label="Value"
        name="value"
        description="Stored encrypted, and never shown again."
        rows={4}
        autoComplete="off"
        spellCheck={false}
        classNames={{ input: 'mono' }}
        required
      />
    </DialogForm>
  );
}

function formatSecretReference(name: string): string {
  return /^[a-z_]\w*$/i.test(name) ? `\${secrets.${name}}` : `\${secrets['${name}']}`;
}

export function SecretsPage(): ReactNode {
  return (
    <AdminPage
      actions={
        <DialogButton label="New secret" title="New secret" variant="filled">
          <SecretForm />
        </DialogButton>
      }
    >
      <ResourceTable
        label="Secrets"
        query={useAllPages('GET /secrets', { refetchInterval: SLOW_POLL_INTERVAL_MS })}
        empty={
          <EmptyState title="No secrets yet">
            Keep passwords and keys here, out of profiles. Choose “New secret”.
          </EmptyState>
        }
        columns={[
          {
            title: 'Use it as',
            layout: 'fill',
            cell: ({ name }) => <code className="muted">{formatSecretReference(name)}</code>,
          },
          { title: 'Author', cell: ({ author }) => author },
          { title: 'Saved', cell: ({ savedAt }) => <Time value={savedAt} /> },
        ]}
        buttons={({ name, version }) => (
          <>
            <DialogButton size="compact-xs" label="Replace" aria-label={`Replace ${name}`} title={`Replace ${name}`}>
              <SecretForm name={name} version={version} />
            </DialogButton>
            <DeleteButton
              inRow
              name={name}
              version={version}
              action={(headers) => api.call('DELETE /secrets/:name', { params: { name }, headers })}
            >
              Its value cannot be recovered. Whatever still uses it will fail.
            </DeleteButton>
          </>
        )}
      />
    </AdminPage>
  );
}
