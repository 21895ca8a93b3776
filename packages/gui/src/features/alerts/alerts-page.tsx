import type { IncidentView } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { FAST_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { ChoiceFilter, useFilters } from '../../components/filters.tsx';
import { JobLink, getJobsUrl, ProfileName } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { StatusIndicator } from '../../components/status.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';

function getIncidentUrl({ kind, subject: profile }: IncidentView): string {
  if (kind === 'lost-node') return '/nodes';
  return getJobsUrl({ profile, status: kind === 'failures' ? 'failed' : kind === 'backlog' ? 'queued' : undefined });
}

const COLUMNS: Column<IncidentView>[] = [
  {
    title: 'State',
    cell: ({ closedAt }) => (
      <StatusIndicator severity={closedAt ? 'neutral' : 'error'}>{closedAt ? 'closed' : 'open'}</StatusIndicator>
    ),
  },
  { title: 'Kind', cell: ({ kind }) => kind },
  { title: 'About', cell: (incident) => <Link to={getIncidentUrl(incident)}>{incident.subject}</Link> },
  { title: 'What happened', layout: 'wrap', cell: ({ message }) => message },
  { title: 'Reported by', minor: true, cell: ({ watcher }) => <ProfileName name={watcher} /> },
  { title: 'Alert', cell: ({ alertJob }) => alertJob && <JobLink id={alertJob} /> },
  { title: 'Began', cell: ({ openedAt }) => <Time value={openedAt} /> },
  { title: 'Ended', minor: true, cell: ({ closedAt }) => closedAt && <Time value={closedAt} /> },
];

export function AlertsPage(): ReactNode {
  const [{ state }, change] = useFilters(['state']);
  const paging = usePaging(state ?? '');
  const query = useApi('GET /incidents', {
    query: { open: state ? 'true' : undefined, limit: 50, cursor: paging.cursor },
    refetchInterval: FAST_POLL_INTERVAL_MS,
    keepPrevious: true,
  });
  return (
    <Page title="Alerts">
      <div className="filters">
        <ChoiceFilter label="State" choices={['open']} value={state} onChange={(state) => change({ state })} />
      </div>
      <Panel>
        <QueryResult query={query}>
          {({ items, next }) => (
            <>
              <Table
                label="Incidents"
                rows={items}
                rowKey={({ id }) => id}
                columns={COLUMNS}
                empty={
                  <EmptyState title="No incidents">
                    A profile with <code>watch</code> is run once for each incident that its rules find: failures, a
                    backlog, a lost node, or missing input from a partner.
                  </EmptyState>
                }
              />
              <Pager paging={paging} next={next} />
            </>
          )}
        </QueryResult>
      </Panel>
    </Page>
  );
}
