import { Button, Switch } from '@mantine/core';
import { useDebouncedCallback } from '@mantine/hooks';
import type { JobFilter, JobPage } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { useOverview, useProfiles } from '../../api/cluster.ts';
import { FAST_POLL_INTERVAL_MS, SLOW_POLL_INTERVAL_MS, useLoader } from '../../api/queries.ts';
import { queryApi } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { ChoiceFilter, TextFilter, useFilters } from '../../components/filters.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Time } from '../../components/time.tsx';
import { BulkButtons, BulkRuns } from '../bulk/bulk-actions.tsx';
import { JobTable, STATUSES } from './job-table.tsx';
import { resolveRelativeRange, TimeFilter } from './time-filter.tsx';

const FILTER_KEYS = ['q', 'key', 'resolved', 'profile', 'status', 'node', 'root', 'within', 'from', 'to'] as const;
const PAGE_SIZE = 50;
const MAX_SEARCH_REQUESTS = 20;

type SearchResult = JobPage & { requestCount: number };

/** The API scans a limited range of history per request. Repeats until a job matches, up to `MAX_SEARCH_REQUESTS`. */
async function searchJobs(filter: JobFilter, start: string | undefined, signal: AbortSignal): Promise<SearchResult> {
  let cursor = start;
  for (let requestCount = 1; ; requestCount++) {
    const page = await queryApi.call('GET /jobs', { query: { ...filter, limit: PAGE_SIZE, cursor }, signal });
    if (page.items.length > 0 || !page.next || requestCount === MAX_SEARCH_REQUESTS) return { ...page, requestCount };
    cursor = page.next;
  }
}

function NoJobs({ filtered, more }: { filtered: boolean; more: boolean }): ReactNode {
  if (more)
    return <EmptyState title="Nothing found so far">Search further back, or narrow it by profile or time.</EmptyState>;
  if (filtered) {
    return (
      <EmptyState title="No job matches" action={<Link to="/jobs">Show all jobs</Link>}>
        Text is looked for in ids and input names and, for operators, in business keys, errors and small inputs and
        outputs.
      </EmptyState>
    );
  }
  return (
    <EmptyState title="No jobs yet" action={<Link to="/profiles">Go to the profiles</Link>}>
      A job appears here as soon as a profile’s agent takes input, or someone sends some.
    </EmptyState>
  );
}

export function JobsPage(): ReactNode {
  const [filters, change] = useFilters(FILTER_KEYS);
  const { within: _, ...fixed } = filters;
  const currentFilter = (): JobFilter => ({ ...(fixed as JobFilter), ...resolveRelativeRange(filters) });
  const filtered = Object.keys(filters).length > 0;
  const paging = usePaging(JSON.stringify(filters));
  const canOperate = useHasRole('operator');

  const [live, setLive] = useState(true);
  // Polling pauses while the pointer moves over the table, so that rows do not shift before a click.
  const [isPointerActive, setPointerActive] = useState(false);
  const resumePolling = useDebouncedCallback(() => setPointerActive(false), FAST_POLL_INTERVAL_MS);
  const isPolling = live && !isPointerActive && !paging.cursor;
  const query = useLoader(
    ['jobs', filters, paging.cursor],
    (signal) => searchJobs(currentFilter(), paging.cursor, signal),
    {
      refetchInterval: (result) =>
        isPolling &&
        (result?.requestCount ?? 1) === 1 &&
        (filters.q || result?.searchedTo ? SLOW_POLL_INTERVAL_MS : FAST_POLL_INTERVAL_MS),
      keepPrevious: true,
    },
  );

  const profiles = useProfiles().data?.map(({ name }) => name) ?? [];
  const workers = (useOverview().data?.nodes ?? []).filter(({ role }) => role === 'worker').map(({ name }) => name);

  return (
    <Page title="Jobs" actions={canOperate && <BulkButtons status={filters.status} currentFilter={currentFilter} />}>
      <div className="filters">
        <TextFilter label="Text or id" value={filters.q} onChange={(q) => change({ q })} />
        <ChoiceFilter
          label="Profile"
          choices={profiles}
          value={filters.profile}
          onChange={(profile) => change({ profile })}
        />
        <ChoiceFilter
          label="State"
          choices={STATUSES}
          value={filters.status}
          onChange={(status) => change({ status })}
        />
        <ChoiceFilter label="Node" choices={workers} value={filters.node} onChange={(node) => change({ node })} />
        <TimeFilter value={filters} onChange={change} />
        {filters.root && <span className="tag">chain {filters.root}</span>}
        {filters.key && <span className="tag">{filters.key}</span>}
        {filters.resolved && <span className="tag">{filters.resolved === 'true' ? 'resolved' : 'unresolved'}</span>}
        {filtered && (
          <Button component={Link} to="/jobs">
            Clear
          </Button>
        )}
        <Switch ml="auto" size="xs" label="Live" checked={live} onChange={({ target }) => setLive(target.checked)} />
      </div>
      {canOperate && <BulkRuns />}
      <div
        aria-busy={query.isPlaceholderData}
        className="stale"
        onPointerMove={() => {
          setPointerActive(true);
          resumePolling();
        }}
      >
        <Panel>
          <QueryResult query={query}>
            {({ items, next, searchedTo }) => (
              <>
                <JobTable label="Jobs" jobs={items} empty={<NoJobs filtered={filtered} more={next !== null} />} />
                <Pager paging={paging} next={next} labels={['Newer', searchedTo ? 'Search further back' : 'Older']}>
                  {searchedTo && (
                    <>
                      Searched back to <Time value={searchedTo} />
                    </>
                  )}
                </Pager>
              </>
            )}
          </QueryResult>
        </Panel>
      </div>
    </Page>
  );
}
