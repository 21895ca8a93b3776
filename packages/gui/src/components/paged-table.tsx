import type { UseQueryResult } from '@tanstack/react-query';
import type { Page, ListItem } from '@yardmaster/api';
import type { ComponentProps, ReactNode } from 'react';
import { FAST_POLL_INTERVAL_MS, useApi, type CollectionKey } from '../api/queries.ts';
import type { Query } from '../api/request.ts';
import { Panel } from './page.tsx';
import { Pager, type Paging, usePaging } from './pager.tsx';
import { QueryResult } from './query-states.tsx';
import { Table } from './table.tsx';

export interface PagedList<Row> {
  paging: Paging;
  page: UseQueryResult<Page<Row>>;
}

/** Polls one page of the list `operation`. Returns to the first page when `query` changes. */
export function usePagedList<Key extends CollectionKey>(
  operation: Key,
  { query, keepPrevious }: { query?: Query<Key>; keepPrevious?: boolean } = {},
): PagedList<ListItem<Key>> {
  const paging = usePaging(JSON.stringify([operation, query]));
  const page = useApi<CollectionKey>(operation, {
    query: { ...query, limit: 50, cursor: paging.cursor },
    refetchInterval: FAST_POLL_INTERVAL_MS,
    keepPrevious,
  });
  return { paging, page: page as UseQueryResult<Page<ListItem<Key>>> };
}

type PagedTableProps<Key extends CollectionKey> = Omit<ComponentProps<typeof Table<ListItem<Key>>>, 'rows'> & {
  operation: Key;
  query?: Query<Key>;
};

/** A paginated table that polls the list `operation`. */
export function PagedTable<Key extends CollectionKey>({ operation, query, ...table }: PagedTableProps<Key>): ReactNode {
  const { paging, page } = usePagedList(operation, { query, keepPrevious: true });
  return (
    <Panel>
      <QueryResult query={page}>
        {({ items, next }) => (
          <>
            <Table {...table} rows={items} />
            <Pager paging={paging} next={next} labels={['Back', 'Next']} />
          </>
        )}
      </QueryResult>
    </Panel>
  );
}
