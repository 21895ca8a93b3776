import type { Role } from '@yardmaster/protocol';
import {
  Activity,
  Archive,
  BellRing,
  BookOpen,
  Braces,
  Database,
  Hourglass,
  Inbox,
  KeyRound,
  type LucideIcon,
  Plug,
  Rows3,
  Server,
  Split,
  SquareTerminal,
  TableProperties,
  ToggleRight,
  Upload,
  Workflow,
} from 'lucide-react';
import type { ComponentType } from 'react';
import { AuditPage } from './access/audit.tsx';
import { SecretsPage } from './access/secrets.tsx';
import { TokensPage } from './access/tokens.tsx';
import { UsersPage } from './access/users.tsx';
import { AlertsPage } from './alerts/alerts-page.tsx';
import { ApiPage } from './api-reference/api-page.tsx';
import { OperationPage } from './api-reference/operation-page.tsx';
import { SwitchesPage } from './blocking/switches-page.tsx';
import { NodesPage } from './cluster/nodes-page.tsx';
import { DuplicatesPage } from './deduplication/duplicates-page.tsx';
import { DefinitionEditorPage } from './definitions/definition-editor-page.tsx';
import { DefinitionListPage } from './definitions/definition-list-page.tsx';
import { CONNECTIONS, type DefinitionPageConfig, MODULES, TABLES } from './definitions/page-configs.tsx';
import { LimitsPage } from './input-routing/limits.tsx';
import { UnresolvedPage } from './input-routing/unresolved.tsx';
import { JobPage } from './jobs/job-page.tsx';
import { JobsPage } from './jobs/jobs-page.tsx';
import { KeysPage } from './ordering/keys-page.tsx';
import { OverviewPage } from './overview/overview-page.tsx';
import { ProfilePage } from './profiles/profile-page.tsx';
import { ProfilesPage } from './profiles/profiles-page.tsx';
import { RetentionPage } from './retention/retention-page.tsx';
import { CommandsPage } from './rollouts/commands-page.tsx';
import { SendPage } from './send/send-page.tsx';
import { StatePage } from './state/state-page.tsx';
import { InboxPage } from './tasks/inbox-page.tsx';
import { TaskPage } from './tasks/task-page.tsx';
import { MessagesPage, WaitsPage } from './waits/waits-page.tsx';

/** A navigation entry and its pages. */
export interface Feature {
  label: string;
  icon: LucideIcon;
  group: 'Operate' | 'Build' | 'Manage';
  /** The minimum role required to open it. */
  role: Role;
  /** By path. The navigation entry links to the first. */
  pages: Record<string, ComponentType>;
}

function createDefinitionFeature(config: DefinitionPageConfig, icon: Feature['icon']): Feature {
  return {
    label: config.plural,
    icon,
    group: 'Build',
    role: 'operator',
    pages: {
      [config.path]: () => <DefinitionListPage config={config} />,
      [`${config.path}/:name/:tab?`]: () => <DefinitionEditorPage config={config} />,
    },
  };
}

/** In the order of the navigation. */
export const FEATURES: Feature[] = [
  {
    label: 'Overview',
    icon: Activity,
    group: 'Operate',
    role: 'viewer',
    pages: { '/': OverviewPage },
  },
  {
    label: 'Jobs',
    icon: Rows3,
    group: 'Operate',
    role: 'viewer',
    pages: { '/jobs': JobsPage, '/jobs/:id': JobPage },
  },
  {
    label: 'Alerts',
    icon: BellRing,
    group: 'Operate',
    role: 'viewer',
    pages: { '/alerts': AlertsPage },
  },
  {
    label: 'Tasks',
    icon: Inbox,
    group: 'Operate',
    role: 'operator',
    pages: { '/tasks': InboxPage, '/tasks/:id': TaskPage },
  },
  {
    label: 'Waiting',
    icon: Hourglass,
    group: 'Operate',
    role: 'viewer',
    pages: { '/waiting': KeysPage, '/waiting/chains': WaitsPage, '/waiting/messages': MessagesPage },
  },
  {
    label: 'Send input',
    icon: Upload,
    group: 'Operate',
    role: 'submitter',
    pages: { '/send': SendPage },
  },
  {
    label: 'Input',
    icon: Split,
    group: 'Operate',
    role: 'operator',
    pages: { '/input': UnresolvedPage, '/input/duplicates': DuplicatesPage, '/input/limits': LimitsPage },
  },
  {
    label: 'Switches',
    icon: ToggleRight,
    group: 'Operate',
    role: 'viewer',
    pages: { '/switches': SwitchesPage },
  },
  {
    label: 'Profiles',
    icon: Workflow,
    group: 'Build',
    role: 'viewer',
    pages: { '/profiles': ProfilesPage, '/profiles/:name/:tab?': ProfilePage },
  },
  createDefinitionFeature(TABLES, TableProperties),
  createDefinitionFeature(MODULES, Braces),
  createDefinitionFeature(CONNECTIONS, Plug),
  {
    label: 'Shared state',
    icon: Database,
    group: 'Build',
    role: 'operator',
    pages: { '/state': StatePage },
  },
  {
    label: 'Nodes',
    icon: Server,
    group: 'Manage',
    role: 'viewer',
    pages: { '/nodes': NodesPage },
  },
  {
    label: 'Commands',
    icon: SquareTerminal,
    group: 'Manage',
    role: 'operator',
    pages: { '/commands': CommandsPage },
  },
  {
    label: 'Retention',
    icon: Archive,
    group: 'Manage',
    role: 'viewer',
    pages: { '/retention': RetentionPage },
  },
  {
    label: 'Administration',
    icon: KeyRound,
    group: 'Manage',
    role: 'admin',
    pages: {
      '/admin': UsersPage,
      '/admin/tokens': TokensPage,
      '/admin/secrets': SecretsPage,
      '/admin/audit': AuditPage,
    },
  },
  {
    label: 'API',
    icon: BookOpen,
    group: 'Manage',
    role: 'viewer',
    // Paths below /api are reserved for the API.
    pages: { '/reference': ApiPage, '/reference/:id': OperationPage },
  },
];
