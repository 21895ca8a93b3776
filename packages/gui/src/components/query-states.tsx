import { Button, Loader } from '@mantine/core';
import type { ReactNode } from 'react';
import { Callout } from './status.tsx';

interface EmptyStateProps {
  title: string;
  /** The suggested next action. */
  children?: ReactNode;
  action?: ReactNode;
}

export function EmptyState({ title, children, action }: EmptyStateProps): ReactNode {
  return (
    <div className="empty-state">
      <strong>{title}</strong>
      {children && <p className="prose">{children}</p>}
      {action}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="empty-state" role="status" aria-label="Loading" aria-busy>
      <Loader size="sm" color="gray" />
    </div>
  );
}

interface QueryResultProps<Data> {
  query: { data: Data | undefined; error: Error | null; failureReason: Error | null; refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** Renders `children` with the query's data. Loaded data stays visible while the controller is unreachable. */
export function QueryResult<Data>({ query, children }: QueryResultProps<Data>): ReactNode {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) {
    if (!query.failureReason) return <Loading />;
    return <EmptyState title="The cluster is unavailable, retrying">{query.failureReason.message}</EmptyState>;
  }
  return (
    <EmptyState title="This could not be loaded" action={<Button onClick={() => query.refetch()}>Try again</Button>}>
      {query.error.message}
    </EmptyState>
  );
}

export function ErrorMessage({ error }: { error: Error | null }): ReactNode {
  return error && <Callout severity="error">{error.message}</Callout>;
}
