import { Button } from '@mantine/core';
import type { SwitchView } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { FAST_POLL_INTERVAL_MS, useAction, useAllPages } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { TextFilter, useFilters } from '../../components/filters.tsx';
import { JobCount, ProfileName } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { StatusIndicator } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { RelativeTime } from '../../components/time.tsx';

const isBlocked = ({ off, outages }: SwitchView): boolean => off !== null || outages.length > 0;

function SwitchStatus({ off, outages }: SwitchView): ReactNode {
  if (off) return <StatusIndicator severity="warning">off</StatusIndicator>;
  return outages.length > 0 ? (
    <StatusIndicator severity="error">target down</StatusIndicator>
  ) : (
    <StatusIndicator severity="success">on</StatusIndicator>
  );
}

function BlockReason({ off, outages }: SwitchView): ReactNode {
  if (off) {
    return (
      <>
        {off.author} switched it off <RelativeTime value={off.at} />.
      </>
    );
  }
  return outages.map(({ host, since, message }, index) => (
    <div key={host ?? index}>
      The circuit breaker opened <RelativeTime value={since} />. The target is being probed.{' '}
      <span className="muted">{message}</span>
    </div>
  ));
}

function ToggleButton({ profile, part, off }: SwitchView): ReactNode {
  const nextState = off ? 'on' : 'off';
  const action = off ? 'enable' : 'disable';
  const toggle = useAction(
    () =>
      part === 'agent'
        ? api.call(`POST /profiles/:name/agent/${action}`, { params: { name: profile } })
        : api.call(`POST /profiles/:name/responses/:id/${action}`, { params: { name: profile, id: part } }),
    {
      successMessage: 'The switch is live on every node.',
    },
  );
  return (
    <Button
      size="compact-xs"
      aria-label={`Switch ${nextState} ${part} of ${profile}`}
      loading={toggle.isPending}
      onClick={() => toggle.mutate()}
    >
      Switch {nextState}
    </Button>
  );
}

export function SwitchesPage(): ReactNode {
  const all = useAllPages('GET /switches', { refetchInterval: FAST_POLL_INTERVAL_MS });
  const [{ profile: profileFilter = '' }, filter] = useFilters(['profile']);
  const canToggle = useHasRole('admin');
  return (
    <Page
      title="Switches"
      actions={<TextFilter label="Profile" value={profileFilter} onChange={(profile) => filter({ profile })} />}
    >
      <Panel>
        <QueryResult query={all}>
          {(items) => (
            <Table
              label="Agents and responses"
              rows={items
                .filter(({ profile }) => profile.includes(profileFilter))
                .sort((a, b) => Number(isBlocked(b)) - Number(isBlocked(a)))}
              rowKey={({ profile, part }) => `${profile} ${part}`}
              empty={
                <EmptyState title="No agent or response">
                  Each agent and each response of a profile has a switch here.
                </EmptyState>
              }
              columns={[
                { title: 'Profile', cell: ({ profile }) => <ProfileName name={profile} /> },
                { title: 'Agent or response', cell: ({ part }) => part },
                { title: 'Type', minor: true, cell: ({ type }) => type ?? <span className="muted">removed</span> },
                { title: 'State', cell: (row) => <SwitchStatus {...row} /> },
                { title: 'Reason', layout: 'wrap', cell: (row) => <BlockReason {...row} /> },
                {
                  title: 'Waiting',
                  layout: 'end',
                  cell: ({ profile, waiting }) => <JobCount value={waiting} filter={{ profile, status: 'waiting' }} />,
                },
                canToggle && { title: 'Switch', layout: 'end', cell: (row) => <ToggleButton {...row} /> },
              ]}
            />
          )}
        </QueryResult>
      </Panel>
    </Page>
  );
}
