import { Button, Divider } from '@mantine/core';
import { SIGN_IN_PAGE } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { useAction, useApi } from '../api/queries.ts';
import { api } from '../api/request.ts';
import { ErrorMessage } from '../components/query-states.tsx';

const RETURN_PATH_KEY = 'page before the sign-in';

let signInError: Error | null = null;

/** After a redirect from the identity provider, creates the session and navigates to the original page. */
export async function finishSignIn(navigate: (page: string) => Promise<void>): Promise<void> {
  if (location.pathname !== SIGN_IN_PAGE) return;
  await api
    .call('POST /session/oidc/finish', { json: { query: location.search } })
    .catch((error: Error) => (signInError = error));
  await navigate(sessionStorage.getItem(RETURN_PATH_KEY) ?? '/');
}

async function beginSignIn(): Promise<void> {
  const { url } = await api.call('POST /session/oidc');
  sessionStorage.setItem(RETURN_PATH_KEY, location.pathname + location.search);
  location.assign(url);
}

export function SingleSignOn(): ReactNode {
  const oidcConfig = useApi('GET /session/oidc');
  const begin = useAction(beginSignIn, { hasInlineError: true });
  if (!oidcConfig.data?.enabled) return null;
  return (
    <>
      <ErrorMessage error={begin.error ?? signInError} />
      <Button variant="filled" size="sm" loading={begin.isPending} onClick={() => begin.mutate()}>
        Use single sign-on
      </Button>
      <Divider label="or" />
    </>
  );
}
