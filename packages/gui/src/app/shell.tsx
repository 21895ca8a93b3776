import { Fragment, type ReactNode } from 'react';
import { Link, NavLink, Outlet, ScrollRestoration } from 'react-router';
import { hasRole, useSession } from '../api/session.ts';
import { ConfirmationDialog } from '../components/confirmation.tsx';
import { Notifications } from '../components/notifications.tsx';
import { type Feature, FEATURES } from '../features/features.tsx';
import { AccountMenu } from './account.tsx';
import { ClusterStatus, ReconnectBanner } from './cluster-status.tsx';
import { JobSearch } from './job-search.tsx';
import mark from './mark.svg';
import './shell.css';

export function getHomePath({ pages }: Feature): string {
  return Object.keys(pages)[0]!;
}

export function Shell(): ReactNode {
  const session = useSession();
  const features = FEATURES.filter(({ role }) => hasRole(session, role));
  const canViewCluster = hasRole(session, 'viewer');
  return (
    <div className="shell">
      <nav className="sidebar" aria-label="Main">
        <a className="sidebar-skip" href="#content">
          Skip to the content
        </a>
        <Link to="/" className="sidebar-brand">
          <img src={mark} alt="" width={24} height={24} />
          <span>Yardmaster</span>
        </Link>
        {features.map((feature, index) => (
          <Fragment key={feature.label}>
            {feature.group !== features[index - 1]?.group && <div className="sidebar-group">{feature.group}</div>}
            <NavLink to={getHomePath(feature)} className="sidebar-link" title={feature.label}>
              <feature.icon size={16} aria-hidden />
              <span>{feature.label}</span>
            </NavLink>
          </Fragment>
        ))}
      </nav>
      <div className="shell-body">
        <header className="top-bar">
          {canViewCluster && <JobSearch />}
          <div className="actions">
            {canViewCluster && <ClusterStatus />}
            <AccountMenu />
          </div>
        </header>
        <main id="content" tabIndex={-1}>
          {canViewCluster && <ReconnectBanner />}
          <Outlet />
          <Notifications />
          <ConfirmationDialog />
        </main>
      </div>
      <ScrollRestoration />
    </div>
  );
}
