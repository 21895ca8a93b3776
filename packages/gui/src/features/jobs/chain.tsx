import type { JobSummary, Page } from '@yardmaster/api';
import { lazy, type ReactNode, Suspense } from 'react';
import { Link } from 'react-router';
import { FAST_POLL_INTERVAL_MS, SLOW_POLL_INTERVAL_MS, useLoader } from '../../api/queries.ts';
import { queryApi } from '../../api/request.ts';
import { formatCountWithNoun } from '../../components/format.ts';
import { getJobsUrl, encodePath } from '../../components/links.tsx';
import { Panel } from '../../components/page.tsx';
import { Loading } from '../../components/query-states.tsx';
import { Callout, StatusLabel } from '../../components/status.tsx';
import { isOpen } from './job-table.tsx';

const Graph = lazy(() => import('../../graph/graph.tsx'));

/** A response with `each` creates one job per record, too many for a readable graph. */
const MAX_SIBLINGS = 8;

export function useChain(job: JobSummary): Page<JobSummary> | undefined {
  const load = (signal: AbortSignal) =>
    queryApi.call('GET /jobs/:id/chain', { params: { id: job.id }, query: { limit: 500 }, signal });
  return useLoader(['chain', job.id, job.status], load, {
    refetchInterval: (chain) => (chain?.items.some(isOpen) ? FAST_POLL_INTERVAL_MS : SLOW_POLL_INTERVAL_MS),
    keepPrevious: true,
  }).data;
}

export function ChainFailureNotice({ chain }: { chain: JobSummary[] }): ReactNode {
  const failed = chain.find(({ status }) => status === 'failed');
  if (!failed) return null;
  return (
    <Callout
      severity="warning"
      title={`In this chain, ${failed.profile} failed`}
      actions={<Link to={encodePath`/jobs/${failed.id}`}>Open job {failed.id}</Link>}
    >
      <code>{failed.error?.message}</code>
    </Callout>
  );
}

/** Keeps the paths to `job` and to failed jobs, and other jobs up to `MAX_SIBLINGS` per parent. */
function pruneChain(chain: JobSummary[], job: JobSummary): JobSummary[] {
  const isSelfOrDescendant = (target: JobSummary, { id }: JobSummary): boolean => `${target.id}.`.startsWith(`${id}.`);
  const requiredJobs = [job, ...chain.filter(({ status }) => status === 'failed').slice(0, MAX_SIBLINGS)];
  const children = new Map<string | null, number>([[null, 0]]);
  return (chain.some(({ id }) => id === job.id) ? chain : [...chain, job]).filter((link) => {
    const siblings = children.get(link.parent) ?? Infinity;
    if (siblings >= MAX_SIBLINGS && !requiredJobs.some((target) => isSelfOrDescendant(target, link))) return false;
    children.set(link.parent, siblings + 1).set(link.id, 0);
    return true;
  });
}

export function Chain({ job, chain }: { job: JobSummary; chain: Page<JobSummary> }): ReactNode {
  const links = pruneChain(chain.items, job);
  const byId = new Map(links.map((link) => [link.id, link]));
  const all = `${chain.next ? 'more than ' : ''}${formatCountWithNoun(chain.items.length, 'job')}`;
  return (
    <Panel
      title="Chain"
      note={links.length < chain.items.length ? `${links.length} of ${all}` : all}
      actions={<Link to={getJobsUrl({ root: job.root })}>List them</Link>}
    >
      <Suspense fallback={<Loading />}>
        <Graph
          maxHeight={380}
          cards={links.map(({ id, profile, status, node }) => ({
            id,
            to: encodePath`/jobs/${id}`,
            title: profile,
            state: <StatusLabel value={status} />,
            notes: [<code key={id}>{id}</code>, node],
            current: id === job.id,
          }))}
          arrows={links.flatMap(({ id, parent }) => (parent && byId.has(parent) ? { from: parent, to: id } : []))}
        />
      </Suspense>
    </Panel>
  );
}
