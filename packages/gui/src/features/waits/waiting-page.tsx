import type { ReactNode } from 'react';
import { useHasRole } from '../../api/session.ts';
import { Page } from '../../components/page.tsx';

const TABS = [
  { label: 'Keys', to: '/waiting' },
  { label: 'Chains', to: '/waiting/chains' },
];
const MESSAGES = { label: 'Early messages', to: '/waiting/messages' };

export function WaitingPage({ children }: { children: ReactNode }): ReactNode {
  return (
    <Page title="Waiting" tabs={useHasRole('operator') ? [...TABS, MESSAGES] : TABS}>
      {children}
    </Page>
  );
}
