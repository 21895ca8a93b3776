import { Group, SegmentedControl } from '@mantine/core';
import type { ProfileLink, ProfileSummary } from '@yardmaster/api';
import { lazy, type ReactNode, Suspense } from 'react';
import { useProfiles } from '../../api/cluster.ts';
import { SLOW_POLL_INTERVAL_MS } from '../../api/queries.ts';
import { useHasRole } from '../../api/session.ts';
import { DialogButton } from '../../components/dialog.tsx';
import { TextFilter, useFilters } from '../../components/filters.tsx';
import { formatDuration } from '../../components/format.ts';
import { JobCount, ProfileName } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult, Loading } from '../../components/query-states.tsx';
import { StatusIndicator } from '../../components/status.tsx';
import { type Column, Table } from '../../components/table.tsx';
import type { GraphNode } from '../../graph/graph.tsx';
import { getDefinitionPath } from '../definitions/kinds.ts';
import { NewProfile } from './new-profile.tsx';
import { HealthIndicator, EnabledSwitch, PROFILE, formatDataFlow } from './profile.tsx';

const Graph = lazy(() => import('../../graph/graph.tsx'));

const VIEWS = [
  { value: 'list', label: 'List' },
  { value: 'graph', label: 'Graph' },
];

const LINK_LABELS: Record<ProfileLink['via'], string | undefined> = {
  chain: undefined,
  balanced: 'balanced',
  rejects: 'rejects',
  error: 'on error',
  task: 'after a task',
  wait: 'after a wait',
  acknowledgement: 'acknowledges',
};

/** Graphs `shown` and their successors. Profiles outside any chain are listed below the graph. */
function ProfileGraph({ shown, all }: { shown: ProfileSummary[]; all: ProfileSummary[] }): ReactNode {
  const arrows = shown.flatMap(({ name, next }) =>
    next.map(({ profile, via }) => ({ from: name, to: profile, label: LINK_LABELS[via], dashed: via !== 'chain' })),
  );
  const names = new Set(arrows.flatMap(({ from, to }) => [from, to]));
  const cards = [...names].map((name): GraphNode => {
    const profile = all.find((other) => other.name === name);
    return {
      id: name,
      to: getDefinitionPath(PROFILE, name),
      title: name,
      state: profile ? (
        <HealthIndicator profile={profile} />
      ) : (
        <StatusIndicator severity="error">missing</StatusIndicator>
      ),
      notes: profile ? [formatDataFlow(profile) || 'passes bytes through', null] : ['no such profile', null],
    };
  });
  if (cards.length === 0) {
    return (
      <EmptyState title="No chains">
        A profile passes its output on to another with a response of the type “profile”.
      </EmptyState>
    );
  }
  const unchainedProfiles = shown.filter(({ name }) => !names.has(name));
  return (
    <>
      <Suspense fallback={<Loading />}>
        <Graph cards={cards} arrows={arrows} maxHeight={Math.max(innerHeight - 240, 400)} />
      </Suspense>
      {unchainedProfiles.length > 0 && (
        <Group className="panel-foot" gap="4px 24px">
          Not in a chain:
          {unchainedProfiles.map((profile) => (
            <Group key={profile.name} gap={8}>
              <ProfileName name={profile.name} /> <HealthIndicator profile={profile} />
            </Group>
          ))}
        </Group>
      )}
    </>
  );
}

function createJobCountColumn(
  title: string,
  status: keyof ProfileSummary['jobs'],
  minor?: boolean,
): Column<ProfileSummary> {
  return {
    title,
    minor,
    layout: 'end',
    cell: ({ name, jobs }) => <JobCount value={jobs[status]} filter={{ profile: name, status }} />,
  };
}

function ProfileTable({ profiles }: { profiles: ProfileSummary[] }): ReactNode {
  return (
    <Table
      label="Profiles"
      rows={profiles}
      rowKey={({ name }) => name}
      link={({ name }) => getDefinitionPath(PROFILE, name)}
      columns={[
        { title: 'On', cell: (profile) => <EnabledSwitch profile={profile} /> },
        { title: 'Profile', cell: ({ name }) => <ProfileName name={name} /> },
        { title: 'Health', cell: (profile) => <HealthIndicator profile={profile} /> },
        {
          title: 'About',
          layout: 'fill',
          cell: ({ problem, description, health }) => (
            <span
              className="severity-text"
              data-severity={problem ? (health === 'broken' ? 'error' : 'warning') : 'neutral'}
              title={problem ?? description ?? ''}
            >
              {problem ?? description}
            </span>
          ),
        },
        {
          title: 'Data flow',
          minor: true,
          cell: (profile) => <span className="muted">{formatDataFlow(profile)}</span>,
        },
        createJobCountColumn('Queued', 'queued'),
        createJobCountColumn('Waiting', 'waiting', true),
        createJobCountColumn('Succeeded', 'succeeded'),
        createJobCountColumn('Failed', 'failed'),
        { title: 'Mean run', minor: true, layout: 'end', cell: ({ runMs }) => runMs !== null && formatDuration(runMs) },
      ]}
    />
  );
}

export function ProfilesPage(): ReactNode {
  const query = useProfiles(SLOW_POLL_INTERVAL_MS / 2);
  const [{ q = '', view = 'list' }, change] = useFilters(['q', 'view']);
  const canEdit = useHasRole('admin');
  const matches = ({ name, description }: ProfileSummary): boolean =>
    `${name} ${description ?? ''}`.toLowerCase().includes(q.toLowerCase());

  function renderBody(all: ProfileSummary[]): ReactNode {
    if (all.length === 0) {
      return (
        <EmptyState title="No profiles yet">
          A profile says where data comes from, how it is converted and where it goes.{' '}
          {canEdit ? 'Choose “New profile” and give it a sample file.' : 'An admin can make one.'}
        </EmptyState>
      );
    }
    const shown = all.filter(matches);
    if (shown.length === 0) return <EmptyState title="No profile matches">Try a shorter text.</EmptyState>;
    return view === 'graph' ? <ProfileGraph shown={shown} all={all} /> : <ProfileTable profiles={shown} />;
  }

  return (
    <Page
      title="Profiles"
      actions={
        canEdit && (
          <DialogButton label="New profile" title="New profile from a sample file" variant="filled" width={560}>
            <NewProfile existing={query.data ?? []} />
          </DialogButton>
        )
      }
    >
      <div className="filters">
        <TextFilter label="Name or description" value={q} onChange={(q) => change({ q })} />
        <SegmentedControl aria-label="View" data={VIEWS} value={view} onChange={(view) => change({ view })} />
      </div>
      <Panel>
        <QueryResult query={query}>{renderBody}</QueryResult>
      </Panel>
    </Page>
  );
}
