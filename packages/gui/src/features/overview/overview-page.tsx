import type { AttentionItem, JobCounts, Overview } from '@yardmaster/api';
import { isPresent, type JobStatus } from '@yardmaster/protocol';
import { lazy, type ReactNode, Suspense } from 'react';
import { Link } from 'react-router';
import { useOverview } from '../../api/cluster.ts';
import { SLOW_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { formatCount, formatCountWithNoun } from '../../components/format.ts';
import { getJobsUrl, encodePath, withQuery } from '../../components/links.tsx';
import { Columns, Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult, Loading } from '../../components/query-states.tsx';
import { StatusIndicator, StatusLabel } from '../../components/status.tsx';
import { JobTable, STATUSES } from '../jobs/job-table.tsx';
import { ClusterTopology } from './cluster-topology.tsx';
import './overview.css';

const Trends = lazy(() => import('./trends.tsx'));

const HEADLINES: Record<AttentionItem['kind'], string> = {
  intake: 'Input is refused',
  unresolved: 'Input is unresolved',
  node: 'Node is unhealthy',
  'no-workers': 'No worker',
  agent: 'Agent is broken',
  blocked: 'Jobs cannot start',
  stuck: 'Ordering key is stuck',
  failures: 'Jobs failed',
};

function getAttentionUrl({ kind, profile }: AttentionItem): string {
  if (kind === 'intake') return '/input/limits';
  if (kind === 'unresolved') return '/input';
  if (kind === 'failures') return getJobsUrl({ profile: profile ?? undefined, status: 'failed' });
  if (kind === 'stuck') return withQuery('/waiting', { profile, status: 'stuck' });
  return profile ? encodePath`/profiles/${profile}` : '/nodes';
}

/** The message without its leading profile or node name, which is shown next to the headline. */
function getAttentionMessage({ message, profile, node }: AttentionItem): string {
  const name = `${profile ?? node}: `;
  return message.startsWith(name) ? message.slice(name.length) : message;
}

function NeedsAttention({ items }: { items: AttentionItem[] }): ReactNode {
  return (
    <Panel title="Needs attention" className="attention">
      {items.length === 0 ? (
        <EmptyState title="Nothing needs attention">
          Lost nodes, broken agents, blocked work and recent failures show here.
        </EmptyState>
      ) : (
        <ul>
          {items.map((item, index) => (
            <li key={index}>
              <Link to={getAttentionUrl(item)}>
                <span className="attention-head">
                  <StatusIndicator severity={item.severity === 'error' ? 'error' : 'warning'}>
                    {HEADLINES[item.kind]}
                  </StatusIndicator>
                  <span className="muted truncate">{item.profile ?? item.node}</span>
                </span>
                <span className="attention-text">{getAttentionMessage(item)}</span>
              </Link>
            </li>
          ))}
        </ul>
      )}
    </Panel>
  );
}

function JobCountsByStatus({ jobs }: { jobs: JobCounts }): ReactNode {
  return (
    <nav className="job-counts" aria-label="Jobs by state">
      {STATUSES.map((status: JobStatus) => (
        <Link key={status} to={getJobsUrl({ status })}>
          <StatusLabel value={status} /> <strong>{formatCount(jobs[status])}</strong>
        </Link>
      ))}
    </nav>
  );
}

function LatestFailures(): ReactNode {
  const { data } = useApi('GET /jobs', {
    query: { status: 'failed', limit: 5 },
    refetchInterval: SLOW_POLL_INTERVAL_MS,
  });
  if (!data?.items.length) return null;
  return (
    <Panel title="Latest failures" actions={<Link to={getJobsUrl({ status: 'failed' })}>All failed jobs</Link>}>
      <JobTable label="Latest failures" jobs={data.items} />
    </Panel>
  );
}

function formatNodeCounts({ nodes }: Overview): string {
  const countPresent = (role: string): number => nodes.filter((node) => node.role === role && isPresent(node)).length;
  return `${formatCountWithNoun(countPresent('controller'), 'controller')}, ${formatCountWithNoun(countPresent('worker'), 'worker')}`;
}

export function OverviewPage(): ReactNode {
  return (
    <Page title="Overview">
      <QueryResult query={useOverview()}>
        {(overview) => (
          <>
            <Columns ratios={[1, 2.3]}>
              <NeedsAttention items={overview.attention} />
              <Panel title="Cluster" note={formatNodeCounts(overview)} actions={<Link to="/nodes">Manage nodes</Link>}>
                <ClusterTopology nodes={overview.nodes} flows={overview.flows} />
                <JobCountsByStatus jobs={overview.jobs} />
              </Panel>
            </Columns>
            <Suspense fallback={<Loading />}>
              <Trends />
            </Suspense>
            {overview.jobs.failed > 0 && <LatestFailures />}
          </>
        )}
      </QueryResult>
    </Page>
  );
}
