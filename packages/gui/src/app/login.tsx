import { Button, Stack, TextInput } from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import type { ReactNode } from 'react';
import { useAction } from '../api/queries.ts';
import { Callout } from '../components/status.tsx';
import { ErrorMessage } from '../components/query-states.tsx';
import mark from './mark.svg';
import { SingleSignOn } from './single-sign-on.tsx';
import './login.css';
import { api } from '../api/request.ts';
import { getTextField } from '../components/dialog.tsx';

const BACKGROUND_LINE_OFFSETS = [-3, -2, 0, 1, 2, 3, -1];

export function Login({ expired }: { expired: boolean }): ReactNode {
  useDocumentTitle('Log in · Yardmaster');
  const login = useAction(
    (fields: FormData) =>
      api.call('POST /session', {
        json: { user: getTextField(fields, 'user'), password: getTextField(fields, 'password') },
      }),
    {
      hasInlineError: true,
    },
  );
  return (
    <main className="login">
      <svg className="login-background" viewBox="0 -400 1600 800" preserveAspectRatio="xMidYMid slice" aria-hidden>
        {BACKGROUND_LINE_OFFSETS.map((offset) => (
          <path
            key={offset}
            d={`M0 0H${1240 - Math.abs(offset) * 70}c120 0 100 ${offset * 64} 240 ${offset * 64}H1600`}
          />
        ))}
      </svg>
      <form
        className="login-card"
        onSubmit={(event) => {
          event.preventDefault();
          login.mutate(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          <header>
            <img src={mark} alt="" width={36} height={36} />
            <div>
              <h1>Yardmaster</h1>
              <span className="muted">Control Center</span>
            </div>
          </header>
          {expired && <Callout severity="warning">Your session has ended. Log in to continue.</Callout>}
          <SingleSignOn />
          <TextInput label="User" name="user" autoComplete="username" autoFocus required withAsterisk={false} />
          <TextInput
            label="Password"
            name="password"
            type="password"
            autoComplete="current-password"
            required
            withAsterisk={false}
          />
          <ErrorMessage error={login.error} />
          <Button type="submit" variant="filled" size="sm" loading={login.isPending}>
            Log in
          </Button>
          <span className="muted">
            Locked out? Run <code>yardmaster users reset-admin</code> on a controller’s machine.
          </span>
        </Stack>
      </form>
    </main>
  );
}
