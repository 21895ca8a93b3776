import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Page, Panel } from '../../components/page.tsx';
import { QueryResult } from '../../components/query-states.tsx';
import { type Column, Table } from '../../components/table.tsx';

const TABS = [
  { label: 'Users', to: '/admin' },
  { label: 'Tokens', to: '/admin/tokens' },
  { label: 'Secrets', to: '/admin/secrets' },
  { label: 'Audit log', to: '/admin/audit' },
];

export function AdminPage({ actions, children }: { actions?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <Page title="Administration" tabs={TABS} actions={actions}>
      {children}
    </Page>
  );
}

interface ResourceTableProps<Item> {
  label: string;
  query: UseQueryResult<Item[]>;
  /** The columns between the name and the buttons. */
  columns: Column<Item>[];
  buttons: (item: Item) => ReactNode;
  empty?: ReactNode;
}

/** A table of named resources, with action buttons in each row. */
export function ResourceTable<Item extends { name: string }>({
  label,
  query,
  columns,
  buttons,
  empty,
}: ResourceTableProps<Item>): ReactNode {
  return (
    <Panel>
      <QueryResult query={query}>
        {(items) => (
          <Table
            label={label}
            rows={items}
            rowKey={({ name }) => name}
            empty={empty}
            columns={[
              { title: 'Name', cell: ({ name }) => <strong>{name}</strong> },
              ...columns,
              { title: 'Actions', untitled: true, cell: (item) => <div className="actions">{buttons(item)}</div> },
            ]}
          />
        )}
      </QueryResult>
    </Panel>
  );
}
