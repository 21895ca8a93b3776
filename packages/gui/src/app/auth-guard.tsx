import type { SessionView } from '@yardmaster/api';
import { Activity, type ReactNode, useEffect, useState } from 'react';
import { queryClient, useLoader } from '../api/queries.ts';
import { apiEvents, hasStatus, setCsrfToken, queryApi } from '../api/request.ts';
import { SessionContext } from '../api/session.ts';
import { QueryResult } from '../components/query-states.tsx';
import { Login } from './login.tsx';

const SESSION_QUERY_KEY = ['session'];

async function loadSession(signal: AbortSignal): Promise<SessionView | null> {
  try {
    const session = await queryApi.call('GET /session', { signal });
    setCsrfToken(session.csrfToken);
    return session;
  } catch (error) {
    if (hasStatus(error, 401)) return null;
    throw error;
  }
}

/** Shows the login form until a session exists. On expiry, the pages are hidden but keep their unsaved edits. */
export function AuthGuard({ children }: { children: ReactNode }): ReactNode {
  const query = useLoader(SESSION_QUERY_KEY, loadSession);
  const [lastSession, setLastSession] = useState<SessionView>();
  const session = query.data;
  const hasUserChanged = session && lastSession && session.name !== lastSession.name;
  if (session && session !== lastSession && !hasUserChanged) setLastSession(session);

  useEffect(() => {
    // Discard all data loaded by the previous user.
    if (hasUserChanged) location.reload();
  }, [hasUserChanged]);

  useEffect(() => {
    const clearSession = (): unknown => queryClient.setQueryData(SESSION_QUERY_KEY, null);
    apiEvents.addEventListener('unauthorized', clearSession);
    return () => apiEvents.removeEventListener('unauthorized', clearSession);
  }, []);

  return (
    <>
      <QueryResult query={query}>{() => !session && <Login expired={lastSession !== undefined} />}</QueryResult>
      {lastSession && !hasUserChanged && (
        <Activity mode={session ? 'visible' : 'hidden'}>
          <SessionContext value={lastSession}>{children}</SessionContext>
        </Activity>
      )}
    </>
  );
}
