import type { CommandRun } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { SLOW_POLL_INTERVAL_MS, useAllPages, useApi } from '../../api/queries.ts';
import { useHasRole } from '../../api/session.ts';
import { encodePath } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { StatusIndicator } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { RelativeTime } from '../../components/time.tsx';
import { RunCommand } from './run-command.tsx';

const STATE_SEVERITIES = {
  waiting: 'neutral',
  skipped: 'neutral',
  running: 'info',
  done: 'success',
  failed: 'error',
} as const;

function CommandTable(): ReactNode {
  const runs = useHasRole('admin');
  return (
    <Panel>
      <QueryResult query={useAllPages('GET /cluster/commands')}>
        {(commands) => (
          <Table
            label="Commands"
            rows={commands}
            rowKey={({ name }) => name}
            empty={
              <EmptyState title="No commands yet">
                A <Link to="/modules">module</Link> that exports a function named <code>command</code> can be run on the
                nodes from here.
              </EmptyState>
            }
            columns={[
              {
                title: 'Name',
                layout: 'fill',
                cell: ({ name }) => <Link to={encodePath`/modules/${name}`}>{name}</Link>,
              },
              { title: 'Version', layout: 'end', cell: ({ version }) => version },
              runs && {
                title: 'Actions',
                untitled: true,
                layout: 'end',
                cell: ({ name }) => <RunCommand name={name} />,
              },
            ]}
          />
        )}
      </QueryResult>
    </Panel>
  );
}

function RunPanel({ run: { id, command, state, author, startedAt, oneByOne, nodes } }: { run: CommandRun }): ReactNode {
  return (
    <Panel
      title={`Run ${id}: ${command}`}
      note={
        <>
          {oneByOne ? 'one by one' : 'at once'}, started by {author} <RelativeTime value={startedAt} />
        </>
      }
      actions={<StatusIndicator severity={STATE_SEVERITIES[state]}>{state}</StatusIndicator>}
    >
      <Table
        label={`Results of run ${id}`}
        rows={nodes}
        rowKey={({ name }) => name}
        columns={[
          { title: 'Node', cell: ({ name }) => name },
          {
            title: 'State',
            cell: (node) => <StatusIndicator severity={STATE_SEVERITIES[node.state]}>{node.state}</StatusIndicator>,
          },
          {
            title: 'Result',
            layout: 'wrap',
            cell: (node) => (node.state === 'done' ? <code>{JSON.stringify(node.result)}</code> : node.error),
          },
        ]}
      />
    </Panel>
  );
}

export function CommandsPage(): ReactNode {
  const paging = usePaging();
  const runs = useApi('GET /cluster/runs', {
    query: { limit: 5, cursor: paging.cursor },
    refetchInterval: (page) => (page?.items.some(({ state }) => state === 'running') ? 500 : SLOW_POLL_INTERVAL_MS),
    keepPrevious: true,
  });
  return (
    <Page title="Commands">
      <CommandTable />
      <QueryResult query={runs}>
        {({ items, next }) => (
          <>
            {items.map((run) => (
              <RunPanel key={run.id} run={run} />
            ))}
            <Pager paging={paging} next={next} />
          </>
        )}
      </QueryResult>
    </Page>
  );
}
