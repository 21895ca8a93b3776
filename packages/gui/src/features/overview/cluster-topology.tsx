import type { Flow, NodeView } from '@yardmaster/api';
import { isPresent } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { getRoleLabel, sortNodes } from '../../api/cluster.ts';
import { formatCompact } from '../../components/format.ts';
import { getJobsUrl } from '../../components/links.tsx';
import { StatusLabel } from '../../components/status.tsx';
import { NodeLoad } from '../cluster/load.tsx';

/** The height of a node including its gap, in pixels. */
const ROW_HEIGHT = 58;

interface ClusterTopologyProps {
  nodes: NodeView[];
  flows: Flow[];
}

function TopologyNode({ node, to, children }: { node: NodeView; to: string; children: ReactNode }): ReactNode {
  return (
    <li style={{ height: ROW_HEIGHT }}>
      <Link
        className="card topology-node"
        to={to}
        data-leader={node.leader || undefined}
        data-absent={!isPresent(node) || undefined}
      >
        <span>
          <strong className="truncate" title={node.name}>
            {node.name}
          </strong>
          <StatusLabel value={node.state} />
        </span>
        <span className="muted">{children}</span>
      </Link>
    </li>
  );
}

/** The cluster topology, with the dispatch rate from the leader to each worker. */
export function ClusterTopology({ nodes, flows }: ClusterTopologyProps): ReactNode {
  const ordered = sortNodes(nodes);
  const controllers = ordered.filter(({ role }) => role === 'controller');
  const workers = ordered.filter(({ role }) => role === 'worker');
  const sumRates = (test: (flow: Flow) => boolean): number =>
    flows.filter(test).reduce((sum, { perSecond }) => sum + perSecond, 0);
  const edges = workers.map((worker, index) => ({
    worker,
    y: (index + 0.5) * ROW_HEIGHT,
    dispatched: sumRates(({ from, to }) => from !== null && to === worker.name),
    direct: sumRates(({ from, to }) => from === null && to === worker.name),
  }));
  const height = Math.max(workers.length, 1) * ROW_HEIGHT;

  return (
    <div className="topology">
      <ul aria-label="Controllers">
        {controllers.map((node) => (
          <TopologyNode key={node.name} node={node} to="/nodes">
            <span>
              {getRoleLabel(node)}, priority {node.priority}
            </span>
            {node.leader && <span>{formatCompact(sumRates(({ from }) => from !== null))}/s</span>}
          </TopologyNode>
        ))}
      </ul>
      <div className="topology-edges">
        <svg viewBox={`0 0 100 ${height}`} height={height} preserveAspectRatio="none" aria-hidden>
          {edges.map(({ worker, y, dispatched }) => {
            const path = `M0 ${ROW_HEIGHT / 2}H10C38 ${ROW_HEIGHT / 2} 30 ${y} 58 ${y}H100`;
            return (
              <g key={worker.name}>
                <path d={path} className="topology-edge" data-closed={worker.state !== 'active' || undefined} />
                {dispatched > 0 && <path d={path} className="traffic" />}
              </g>
            );
          })}
        </svg>
        {edges.map(({ worker, y, dispatched }) => (
          <span key={worker.name} style={{ top: y - 21 }}>
            {dispatched > 0 && `${formatCompact(dispatched)}/s`}
          </span>
        ))}
      </div>
      <ul aria-label="Workers">
        {edges.map(({ worker, direct }) => (
          <TopologyNode key={worker.name} node={worker} to={getJobsUrl({ node: worker.name })}>
            <NodeLoad node={worker} />
            <span className="truncate">
              {direct > 0 ? `HTTP ${formatCompact(direct)}/s` : worker.labels.join(', ')}
            </span>
          </TopologyNode>
        ))}
        {workers.length === 0 && (
          <li className="muted">
            No worker has joined. Start one with <code>yardmaster worker</code>.
          </li>
        )}
      </ul>
    </div>
  );
}
