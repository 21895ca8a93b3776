import type { NodeView } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { formatCount, formatCountWithNoun } from '../../components/format.ts';

export function NodeLoad({ node: { load, role } }: { node: NodeView }): ReactNode {
  if (!load) return <span className="muted">{role === 'worker' && 'not connected'}</span>;
  return (
    <span
      title={`Has ${formatCountWithNoun(load.jobs, 'job')}, and runs up to ${formatCount(load.capacity)} slow ones concurrently`}
    >
      <span className="gauge">
        <span style={{ width: `${Math.min(load.jobs / load.capacity, 1) * 100}%` }} />
      </span>
      {formatCountWithNoun(load.jobs, 'job')}
    </span>
  );
}
