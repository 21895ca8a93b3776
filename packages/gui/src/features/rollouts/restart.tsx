import { Group, Progress, Stack } from '@mantine/core';
import type { UseQueryResult } from '@tanstack/react-query';
import type { RestartProgress } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { SLOW_POLL_INTERVAL_MS, useOptionalApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { Panel } from '../../components/page.tsx';
import { Callout, StatusIndicator } from '../../components/status.tsx';
import { RelativeTime } from '../../components/time.tsx';

const SHOW_AFTER_END_MS = 3_600_000;
const STATE_SEVERITIES = {
  waiting: 'neutral',
  restarting: 'info',
  running: 'info',
  done: 'success',
  failed: 'error',
} as const;

function useRestart(): UseQueryResult<RestartProgress | null> {
  return useOptionalApi('GET /cluster/restart', {
    refetchInterval: (restart) => (restart?.state === 'running' ? 1000 : SLOW_POLL_INTERVAL_MS),
  });
}

export function RestartButton(): ReactNode {
  const running = useRestart().data?.state === 'running';
  return (
    <DialogButton label="Rolling restart" title="Restart every node, one at a time?" disabled={running}>
      <DialogForm verb="Restart" action={() => api.call('POST /cluster/restart')}>
        One node at a time drains and starts again. The next restarts once that one has rejoined, so no job is lost.
        This page reconnects by itself.
      </DialogForm>
    </DialogButton>
  );
}

/** The latest rolling restart, until `SHOW_AFTER_END_MS` after its end. */
export function RestartPanel(): ReactNode {
  const restart = useRestart().data;
  if (!restart || (restart.endedAt && Date.now() - Date.parse(restart.endedAt) > SHOW_AFTER_END_MS)) return null;
  const { state, nodes, author, startedAt, error } = restart;
  const doneCount = nodes.filter((node) => node.state === 'done').length;
  return (
    <Panel
      title="Rolling restart"
      note={
        <>
          started by {author} <RelativeTime value={startedAt} />
        </>
      }
      actions={
        <StatusIndicator severity={STATE_SEVERITIES[state]}>
          {state}: {doneCount} of {nodes.length} restarted
        </StatusIndicator>
      }
    >
      <Stack gap="xs" p={14}>
        <Progress size="sm" aria-label="Nodes restarted" value={(doneCount / nodes.length) * 100} />
        <Group gap="4px 24px">
          {nodes.map(({ name, state }) => (
            <span key={name}>
              {name} <StatusIndicator severity={STATE_SEVERITIES[state]}>{state}</StatusIndicator>
            </span>
          ))}
        </Group>
        {error && <Callout severity="error">{error}</Callout>}
      </Stack>
    </Panel>
  );
}
