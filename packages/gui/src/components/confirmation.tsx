import { Button, Group, Stack } from '@mantine/core';
import { type ReactNode, useSyncExternalStore } from 'react';
import { ActionDeclined } from '../api/queries.ts';
import { ApiError } from '../api/request.ts';
import { Dialog } from './dialog.tsx';
import { Callout } from './status.tsx';

interface ConfirmationRequest {
  verb: string;
  reason: string;
  answer: (isConfirmed: boolean) => void;
}

let pendingRequest: ConfirmationRequest | undefined;
const listeners = new Set<() => void>();

function setPendingRequest(next: ConfirmationRequest | undefined): void {
  pendingRequest = next;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

async function askForConfirmation(verb: string, reason: string): Promise<boolean> {
  pendingRequest?.answer(false);
  const isConfirmed = await new Promise<boolean>((answer) => setPendingRequest({ verb, reason, answer }));
  if (pendingRequest?.reason === reason) setPendingRequest(undefined);
  return isConfirmed;
}

/**
 * Runs `call`. If the controller requires a confirmation, shows its reason and runs it again with `force`.
 * Rejects with `ActionDeclined` if the operator declines.
 */
export async function callWithConfirmation<Result>(
  verb: string,
  call: (query: { force?: true }) => Promise<Result>,
): Promise<Result> {
  try {
    return await call({});
  } catch (error) {
    if (!(error instanceof ApiError && error.needsConfirmation)) throw error;
    if (!(await askForConfirmation(verb, error.message))) throw new ActionDeclined();
    return call({ force: true });
  }
}

export function ConfirmationDialog(): ReactNode {
  const current = useSyncExternalStore(subscribe, () => pendingRequest);
  if (!current) return null;
  const { verb, reason, answer } = current;
  return (
    <Dialog title={`${verb} anyway?`} isTopmost onClose={() => answer(false)}>
      <Stack gap="sm">
        <Callout severity="warning">{reason}</Callout>
        <Group justify="end" gap="xs">
          <Button data-autofocus onClick={() => answer(false)}>
            Back
          </Button>
          <Button variant="filled" color="red" onClick={() => answer(true)}>
            {verb} anyway
          </Button>
        </Group>
      </Stack>
    </Dialog>
  );
}
