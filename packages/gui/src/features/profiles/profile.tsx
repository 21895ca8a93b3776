import { Switch } from '@mantine/core';
import type { ProfileSummary } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { useAction } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { notify } from '../../components/notifications.tsx';
import { StatusIndicator, type Severity } from '../../components/status.tsx';
import { createKindConfig } from '../definitions/kinds.ts';

export const PROFILE = createKindConfig('profile');

const HEALTH_SEVERITIES: Record<ProfileSummary['health'], Severity> = {
  ok: 'success',
  disabled: 'neutral',
  failing: 'warning',
  blocked: 'warning',
  broken: 'error',
};

export function HealthIndicator({ profile: { health } }: { profile: ProfileSummary }): ReactNode {
  return <StatusIndicator severity={HEALTH_SEVERITIES[health]}>{health}</StatusIndicator>;
}

/** `file › csv › jsonl › sftp, profile` */
export function formatDataFlow({ agent, read, write, responses }: ProfileSummary): string {
  const conversion = read === write || !write ? read : `${read} to ${write}`;
  return [agent, conversion, [...new Set(responses)].join(', ')].filter(Boolean).join(' › ');
}

export function EnabledSwitch({
  profile: { name, enabled },
  label,
}: {
  profile: ProfileSummary;
  label?: string;
}): ReactNode {
  const toggle = useAction(async (on: boolean) => {
    await api.call(`POST /profiles/:name/${on ? 'enable' : 'disable'}`, { params: { name } });
    notify('success', `${name} is switched ${on ? 'on' : 'off'} in the whole cluster.`);
  });
  const allowed = useHasRole('admin');
  return (
    <Switch
      size="xs"
      label={label}
      aria-label={`${name} is on`}
      checked={enabled}
      disabled={!allowed}
      onChange={() => toggle.isPending || toggle.mutate(!enabled)}
    />
  );
}
