import { Button } from '@mantine/core';
import type { ProfileRetention } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { FAST_POLL_INTERVAL_MS, SLOW_POLL_INTERVAL_MS, useAction, useApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { formatCount, formatCountWithNoun, formatDuration, formatBytes } from '../../components/format.ts';
import { JobCount, ProfileName } from '../../components/links.tsx';
import { DescriptionList, Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Callout } from '../../components/status.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { RelativeTime } from '../../components/time.tsx';

const DAY_MS = 86_400_000;

function formatPeriod(ms: number | null): string {
  if (ms === null) return 'indefinitely';
  return ms % DAY_MS === 0 ? formatCountWithNoun(ms / DAY_MS, 'day') : formatDuration(ms);
}

const COLUMNS: Column<ProfileRetention>[] = [
  { title: 'Profile', cell: ({ name }) => <ProfileName name={name} /> },
  { title: 'Jobs are kept', cell: ({ jobs }) => formatPeriod(jobs) },
  { title: 'Payloads are kept', cell: ({ payloads }) => formatPeriod(payloads) },
  { title: 'Set by', layout: 'fill', cell: ({ own }) => <span className="muted">{own ? 'profile' : 'default'}</span> },
  {
    title: 'Stored',
    layout: 'end',
    cell: ({ name, stored }) => <JobCount value={stored} filter={{ profile: name }} />,
  },
  {
    title: 'Unresolved failures',
    layout: 'end',
    cell: ({ name, unresolved }) => (
      <JobCount value={unresolved} filter={{ profile: name, status: 'failed', resolved: 'false' }} />
    ),
  },
  { title: 'Removed', layout: 'end', minor: true, cell: ({ removed }) => formatCount(removed) },
];

export function RetentionPage(): ReactNode {
  const query = useApi('GET /retention', {
    refetchInterval: (state) => (state?.cleaning ? FAST_POLL_INTERVAL_MS : SLOW_POLL_INTERVAL_MS),
  });
  const clean = useAction(() => api.call('POST /retention/clean'), { successMessage: 'The clean-up has started.' });
  return (
    <Page
      title="Retention"
      actions={useHasRole('operator') && <Button onClick={() => clean.mutate()}>Clean up now</Button>}
    >
      <QueryResult query={query}>
        {({ defaults, profiles, cleaning, cleanedAt, problem, databaseBytes }) => (
          <>
            {problem && <Callout severity="error">{problem}</Callout>}
            <Panel>
              <DescriptionList
                items={{
                  'Jobs, by default': formatPeriod(defaults.jobs),
                  'Payloads, by default': formatPeriod(defaults.payloads),
                  'Audit log': formatPeriod(defaults.audit),
                  Database: formatBytes(databaseBytes),
                  'Last clean-up': cleaning ? 'running' : cleanedAt && <RelativeTime value={cleanedAt} />,
                }}
              />
            </Panel>
            <Panel title="Profiles" note="Unfinished chains, and those with an unresolved failure, are never removed.">
              <Table
                label="Retention by profile"
                rows={profiles}
                rowKey={({ name }) => name}
                columns={COLUMNS}
                empty={<EmptyState title="No profiles yet" />}
              />
            </Panel>
          </>
        )}
      </QueryResult>
    </Page>
  );
}
