import { Button } from '@mantine/core';
import type { NodeView, Overview } from '@yardmaster/api';
import { isPresent } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { getRoleLabel, sortNodes, useOverview } from '../../api/cluster.ts';
import { SLOW_POLL_INTERVAL_MS, useAction, useApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { getJobsUrl } from '../../components/links.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Callout, StatusIndicator, StatusLabel, Tags } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { RelativeTime, Time } from '../../components/time.tsx';
import { RestartPanel, RestartButton } from '../rollouts/restart.tsx';
import { NodeLoad } from './load.tsx';

function DrainSwitch({ node: { name, drain, role } }: { node: NodeView }): ReactNode {
  const resume = useAction(() => api.call('POST /nodes/:name/resume', { params: { name } }), {
    successMessage: `${name} accepts work again.`,
  });
  if (drain) {
    return (
      <Button
        size="compact-xs"
        aria-label={`Resume ${name}`}
        loading={resume.isPending}
        onClick={() => resume.mutate()}
      >
        Resume
      </Button>
    );
  }
  return (
    <DialogButton size="compact-xs" label="Drain" aria-label={`Drain ${name}`} title={`Drain ${name}?`}>
      <DialogForm
        verb="Drain"
        action={() => api.call('POST /nodes/:name/drain', { params: { name } })}
        successMessage={`${name} is draining.`}
      >
        {role === 'worker'
          ? 'It finishes the jobs that it is running, and takes no more until you resume it.'
          : 'It transfers leadership to another controller, and does not lead until you resume it. While no other can lead, it goes on serving.'}
      </DialogForm>
    </DialogButton>
  );
}

function NodeTable({ overview: { nodes, revision } }: { overview: Overview }): ReactNode {
  const canOperate = useHasRole('operator');
  return (
    <Table
      label="Nodes"
      rows={sortNodes(nodes)}
      rowKey={({ name }) => name}
      columns={[
        {
          title: 'Name',
          cell: ({ name, role }) => (role === 'worker' ? <Link to={getJobsUrl({ node: name })}>{name}</Link> : name),
        },
        { title: 'State', cell: ({ state }) => <StatusLabel value={state} /> },
        { title: 'Role', cell: (node) => (node.leader ? <strong>leader</strong> : getRoleLabel(node)) },
        {
          title: 'Priority',
          layout: 'end',
          minor: true,
          cell: ({ role, priority }) => role === 'controller' && priority,
        },
        { title: 'Labels', cell: ({ labels }) => <Tags value={labels} /> },
        { title: 'Load', cell: (node) => <NodeLoad node={node} /> },
        { title: 'Address', layout: 'fill', minor: true, cell: ({ url }) => <code className="muted">{url}</code> },
        { title: 'Version', minor: true, cell: ({ version }) => version },
        {
          title: 'Revision',
          cell: (node) =>
            isPresent(node) && node.revision < revision ? (
              <StatusIndicator severity="warning">
                {node.revision} of {revision}
              </StatusIndicator>
            ) : (
              node.revision
            ),
        },
        { title: 'Started', minor: true, cell: ({ startedAt }) => <Time value={startedAt} /> },
        { title: 'Heartbeat', cell: ({ heartbeatAt }) => <RelativeTime value={heartbeatAt} /> },
        canOperate && {
          title: 'Actions',
          untitled: true,
          layout: 'end',
          cell: (node) => isPresent(node) && <DrainSwitch node={node} />,
        },
      ]}
    />
  );
}

function Events(): ReactNode {
  const paging = usePaging();
  const query = useApi('GET /events', {
    query: { limit: 25, cursor: paging.cursor },
    refetchInterval: SLOW_POLL_INTERVAL_MS / 2,
    keepPrevious: true,
  });
  return (
    <Panel title="Cluster events">
      <QueryResult query={query}>
        {({ items, next }) => (
          <>
            <Table
              label="Events"
              rows={items}
              rowKey={({ id }) => id}
              empty={
                <EmptyState title="No events yet">
                  Nodes that join, lead, leave or are lost are recorded here.
                </EmptyState>
              }
              columns={[
                { title: 'Time', cell: (event) => <Time value={event.at} /> },
                { title: 'Node', cell: ({ node }) => node },
                { title: 'Event', cell: ({ kind }) => <Tags value={[kind]} /> },
                { title: 'Details', layout: 'wrap', cell: ({ message }) => message },
              ]}
            />
            <Pager paging={paging} next={next} />
          </>
        )}
      </QueryResult>
    </Panel>
  );
}

export function NodesPage(): ReactNode {
  const query = useOverview();
  const nodesWithErrors = query.data?.nodes.filter((node) => node.problem && isPresent(node));
  return (
    <Page title="Nodes" actions={useHasRole('admin') && <RestartButton />}>
      {nodesWithErrors?.map(({ name, problem }) => (
        <Callout key={name} severity="error" title={name}>
          {problem}
        </Callout>
      ))}
      <RestartPanel />
      <Panel>
        <QueryResult query={query}>{(overview) => <NodeTable overview={overview} />}</QueryResult>
      </Panel>
      <Events />
    </Page>
  );
}
