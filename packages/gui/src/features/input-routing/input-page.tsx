import type { ComponentProps, ReactNode } from 'react';
import { JobLink } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import type { PagedList } from '../../components/paged-table.tsx';
import { Pager } from '../../components/pager.tsx';
import { QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';

const TABS = [
  { label: 'Unresolved', to: '/input' },
  { label: 'Duplicates', to: '/input/duplicates' },
  { label: 'Limits', to: '/input/limits' },
];

export function InputPage({ children }: { children: ReactNode }): ReactNode {
  return (
    <Page title="Input" tabs={TABS}>
      <Panel>{children}</Panel>
    </Page>
  );
}

type ListProps<Row> = Pick<ComponentProps<typeof Table<Row>>, 'label' | 'empty' | 'columns'> & { list: PagedList<Row> };

/** Inputs by their jobs, newest first. */
export function InputList<Row extends { id: string; arrivedAt: string }>(props: ListProps<Row>): ReactNode {
  const {
    list: { paging, page },
    columns,
    ...table
  } = props;
  return (
    <InputPage>
      <QueryResult query={page}>
        {({ items, next }) => (
          <>
            <Table<Row>
              {...table}
              rows={items}
              rowKey={({ id }) => id}
              columns={[
                { title: 'Job', cell: ({ id }) => <JobLink id={id} /> },
                { title: 'Arrived', minor: true, cell: ({ arrivedAt }) => <Time value={arrivedAt} /> },
                ...columns,
              ]}
            />
            <Pager paging={paging} next={next} />
          </>
        )}
      </QueryResult>
    </InputPage>
  );
}
