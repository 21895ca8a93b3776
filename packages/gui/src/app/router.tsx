import { Button } from '@mantine/core';
import type { ReactNode } from 'react';
import { createBrowserRouter, Link, Navigate, Outlet, useLocation, useRouteError } from 'react-router';
import { hasRole, useSession } from '../api/session.ts';
import { Page, Panel } from '../components/page.tsx';
import { EmptyState } from '../components/query-states.tsx';
import { type Feature, FEATURES } from '../features/features.tsx';
import { getHomePath, Shell } from './shell.tsx';

function ErrorPage({ title, message, action }: { title: string; message: string; action?: ReactNode }): ReactNode {
  return (
    <Page title={title}>
      <Panel>
        <EmptyState title={message} action={action ?? <Link to="/">Go to the first page</Link>} />
      </Panel>
    </Page>
  );
}

function RoleGuard({ feature }: { feature: Feature }): ReactNode {
  const session = useSession();
  const { pathname } = useLocation();
  if (hasRole(session, feature.role)) return <Outlet />;
  const first = FEATURES.find(({ role }) => hasRole(session, role));
  if (pathname === '/' && first) return <Navigate to={getHomePath(first)} replace />;
  return <ErrorPage title="Access denied" message={`This page needs the role ${feature.role}. Ask an admin for it.`} />;
}

/** Usually a chunk that failed to load, because the controller was unreachable or has been upgraded. */
function RouteErrorPage(): ReactNode {
  const reload = <Button onClick={() => location.reload()}>Reload</Button>;
  return <ErrorPage title="This page could not be shown" message={String(useRouteError())} action={reload} />;
}

export const router = createBrowserRouter([
  {
    Component: Shell,
    children: [
      ...FEATURES.map((feature) => ({
        element: <RoleGuard key={feature.label} feature={feature} />,
        ErrorBoundary: RouteErrorPage,
        children: Object.entries(feature.pages).map(([path, Component]) => ({ path, Component })),
      })),
      { path: '*', element: <ErrorPage title="Not found" message="There is no page at this address." /> },
    ],
  },
]);
