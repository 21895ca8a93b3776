import { Textarea, TextInput } from '@mantine/core';
import type { StateView } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { FAST_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { createIfMatchHeader, api } from '../../api/request.ts';
import { DialogButton, DialogForm, DeleteButton, getTextField } from '../../components/dialog.tsx';
import { TextFilter, useFilters } from '../../components/filters.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import { RelativeTime } from '../../components/time.tsx';

function formatRemainingTtl(expiresAt: string | null | undefined): string {
  return expiresAt ? `${Math.max(1, Math.round((Date.parse(expiresAt) - Date.now()) / 1000))}s` : '';
}

function KeyForm({ item }: { item?: StateView }): ReactNode {
  // Saving must not undo what a script has written since the form was opened.
  const [revision] = useState(item?.revision);
  function save(fields: FormData): Promise<StateView> {
    const params = { key: item?.key ?? getTextField(fields, 'key') };
    const query = { ttl: getTextField(fields, 'ttl') || undefined, expected: item ? undefined : 'null' };
    const headers = revision === undefined ? undefined : createIfMatchHeader(revision);
    return api.call('PUT /state/:key', { params, query, body: getTextField(fields, 'value'), headers });
  }
  return (
    <DialogForm verb="Save" action={save} successMessage="Every worker reads the new value.">
      {!item && <TextInput label="Key" name="key" autoComplete="off" required data-autofocus />}
      <Textarea
        label="Value"
        name="value"
        description='JSON, such as 1.085, "open" or { "page": 3 }.'
        defaultValue={item?.json}
        rows={5}
        spellCheck={false}
        classNames={{ input: 'mono' }}
        required
      />
      <TextInput
        label="Expires after"
        name="ttl"
        description="A duration such as 10m or 30d. Leave it empty to keep the key."
        defaultValue={formatRemainingTtl(item?.expiresAt)}
        autoComplete="off"
      />
    </DialogForm>
  );
}

function Buttons({ item }: { item: StateView }): ReactNode {
  const { key } = item;
  return (
    <div className="actions">
      <DialogButton size="compact-xs" label="Edit" aria-label={`Edit ${key}`} title={`Edit ${key}`}>
        <KeyForm item={item} />
      </DialogButton>
      <DeleteButton
        inRow
        name={key}
        version={item.revision}
        action={(headers) => api.call('DELETE /state/:key', { params: { key }, headers })}
      >
        Scripts read null from then on, and a counter starts again at 0.
      </DeleteButton>
    </div>
  );
}

export function StatePage(): ReactNode {
  const [{ prefix }, filter] = useFilters(['prefix']);
  const paging = usePaging(prefix);
  const page = useApi('GET /state', {
    query: { prefix, cursor: paging.cursor, limit: 50 },
    refetchInterval: FAST_POLL_INTERVAL_MS,
    keepPrevious: true,
  });
  const actions = (
    <>
      <TextFilter label="Keys that begin with" value={prefix} onChange={(text) => filter({ prefix: text })} />
      <DialogButton label="New key" title="New key" variant="filled">
        <KeyForm />
      </DialogButton>
    </>
  );
  return (
    <Page title="Shared state" actions={actions}>
      <Panel>
        <QueryResult query={page}>
          {({ items, next }) => (
            <>
              <Table
                label="Keys"
                rows={items}
                rowKey={({ key }) => key}
                empty={
                  <EmptyState title="No keys here">
                    Scripts keep values for the whole cluster with state.set(key, value).
                  </EmptyState>
                }
                columns={[
                  { title: 'Key', cell: ({ key }) => <span className="mono">{key}</span> },
                  { title: 'Value', layout: 'fill', cell: ({ json }) => <code>{json.slice(0, 300)}</code> },
                  { title: 'Changed', minor: true, cell: ({ changedAt }) => <RelativeTime value={changedAt} /> },
                  {
                    title: 'Expires',
                    cell: ({ expiresAt }) => (expiresAt ? <RelativeTime value={expiresAt} /> : 'never'),
                  },
                  { title: 'Change', layout: 'end', cell: (item) => <Buttons item={item} /> },
                ]}
              />
              <Pager paging={paging} next={next} labels={['Previous', 'Next']} />
            </>
          )}
        </QueryResult>
      </Panel>
    </Page>
  );
}
