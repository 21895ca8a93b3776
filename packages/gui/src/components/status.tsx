import type { KeyView } from '@yardmaster/api';
import type { JobStatus, NodeState, WaitStatus } from '@yardmaster/protocol';
import type { ReactNode } from 'react';

export type Severity = 'success' | 'warning' | 'error' | 'info' | 'neutral';

export const STATUS_SEVERITIES: Record<
  JobStatus | NodeState | WaitStatus | KeyView['status'] | 'delivered' | 'skipped',
  Severity
> = {
  queued: 'neutral',
  running: 'info',
  waiting: 'warning',
  succeeded: 'success',
  failed: 'error',
  cancelled: 'neutral',
  active: 'success',
  draining: 'warning',
  drained: 'neutral',
  left: 'neutral',
  lost: 'error',
  open: 'warning',
  completed: 'success',
  'timed-out': 'error',
  held: 'info',
  stuck: 'error',
  delivered: 'success',
  skipped: 'neutral',
};

export function StatusIndicator({ severity, children }: { severity: Severity; children: ReactNode }): ReactNode {
  return (
    <span className="status-indicator" data-severity={severity}>
      {children}
    </span>
  );
}

export function StatusLabel({ value }: { value: keyof typeof STATUS_SEVERITIES }): ReactNode {
  return <StatusIndicator severity={STATUS_SEVERITIES[value]}>{value}</StatusIndicator>;
}

export function Tags({ value }: { value: string[] }): ReactNode {
  return value.map((tag, index) => (
    <span key={index} className="tag">
      {tag}
    </span>
  ));
}

interface CalloutProps {
  severity: Severity;
  title?: string;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Callout({ severity, title, actions, children }: CalloutProps): ReactNode {
  return (
    <div className="callout" data-severity={severity} role={severity === 'error' ? 'alert' : 'status'}>
      <div className="callout-text prose">
        {title && <span className="callout-title">{title}</span>}
        {children}
      </div>
      {actions}
    </div>
  );
}
