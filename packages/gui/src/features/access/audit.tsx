import type { ReactNode } from 'react';
import { SLOW_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { TextFilter, useQueryFilters } from '../../components/filters.tsx';
import { Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';
import { AdminPage } from './admin-page.tsx';

export function AuditPage(): ReactNode {
  const [filters, change] = useQueryFilters<'GET /audit'>(['actor', 'action', 'subject']);
  const paging = usePaging(JSON.stringify(filters));
  const query = useApi('GET /audit', {
    query: { ...filters, limit: 50, cursor: paging.cursor },
    refetchInterval: SLOW_POLL_INTERVAL_MS,
    keepPrevious: true,
  });
  return (
    <AdminPage>
      <div className="filters">
        <TextFilter label="Who" value={filters.actor} onChange={(actor) => change({ actor })} />
        <TextFilter label="Action" value={filters.action} onChange={(action) => change({ action })} />
        <TextFilter label="Subject" value={filters.subject} onChange={(subject) => change({ subject })} />
      </div>
      <Panel>
        <QueryResult query={query}>
          {({ items, next }) => (
            <>
              <Table
                label="Audit log"
                rows={items}
                rowKey={({ id }) => id}
                empty={
                  <EmptyState title="No entry matches">
                    Enter complete names. An action may be its first word alone, such as “profile” or “payload”.
                  </EmptyState>
                }
                columns={[
                  { title: 'Time', cell: (entry) => <Time value={entry.at} /> },
                  { title: 'Who', cell: ({ actor }) => actor },
                  { title: 'Action', cell: ({ action }) => <code>{action}</code> },
                  { title: 'Subject', cell: ({ subject }) => subject },
                  { title: 'Details', layout: 'wrap', cell: ({ detail }) => <span className="muted">{detail}</span> },
                  { title: 'From', minor: true, cell: ({ address }) => <code className="muted">{address}</code> },
                ]}
              />
              <Pager paging={paging} next={next} />
            </>
          )}
        </QueryResult>
      </Panel>
    </AdminPage>
  );
}
