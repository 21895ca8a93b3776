import { isPresent } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useOverview } from '../api/cluster.ts';
import { FAST_POLL_INTERVAL_MS } from '../api/queries.ts';
import { Callout, StatusIndicator } from '../components/status.tsx';
import { Time } from '../components/time.tsx';

/** The cluster's status summary, shown on every page. */
export function ClusterStatus(): ReactNode {
  const { data, failureReason } = useOverview(FAST_POLL_INTERVAL_MS);
  if (failureReason) return <StatusIndicator severity="warning">Reconnecting</StatusIndicator>;
  if (!data) return null;
  const { length } = data.attention;
  const overallSeverity =
    length === 0 ? 'success' : data.attention.some(({ severity }) => severity === 'error') ? 'error' : 'warning';
  return (
    <Link to="/">
      <StatusIndicator severity={overallSeverity}>
        {length === 0 ? 'Healthy' : `${length} ${length === 1 ? 'needs' : 'need'} attention`}
      </StatusIndicator>
    </Link>
  );
}

export function ReconnectBanner(): ReactNode {
  const { data, dataUpdatedAt, failureReason, failureCount } = useOverview();
  // A single failed request does not justify a layout shift.
  if (!failureReason || failureCount < 2) return null;
  const otherControllers = (data?.nodes ?? []).filter(
    (node) => node.role === 'controller' && isPresent(node) && node.url !== location.origin,
  );
  return (
    <div className="reconnecting">
      <Callout
        severity="warning"
        title="Connection to the cluster lost, reconnecting"
        actions={otherControllers.map(({ name, url }) => (
          <a key={name} href={`${url}${location.pathname}${location.search}`}>
            Open on {name}
          </a>
        ))}
      >
        {failureReason.message}{' '}
        {data && (
          <>
            What you see is from <Time value={dataUpdatedAt} />.
          </>
        )}
      </Callout>
    </div>
  );
}
