import { Checkbox, Group, Radio, Stack } from '@mantine/core';
import type { Principal, Role } from '@yardmaster/protocol';
import { type ReactNode, useState } from 'react';
import { useProfiles } from '../../api/cluster.ts';
import { Tags } from '../../components/status.tsx';
import type { Column } from '../../components/table.tsx';

const ROLES: Record<Role, string> = {
  viewer: 'Sees states, but no payloads.',
  submitter: 'Sends input to the profiles named.',
  operator: 'Sees payloads, retries and cancels jobs, drains nodes.',
  admin: 'Does everything, and alone edits profiles, which are code.',
};

export const ROLE_COLUMNS: Column<Principal>[] = [
  { title: 'Role', cell: ({ role }) => role },
  {
    title: 'Permissions',
    layout: 'fill',
    cell: ({ role, profiles }) => (
      <span className="muted">
        {role === 'submitter' ? (
          <>
            Sends input to <Tags value={profiles} />
          </>
        ) : (
          ROLES[role]
        )}
      </span>
    ),
  },
];

export function readGrant(fields: FormData): Omit<Principal, 'name'> {
  return { role: fields.get('role') as Role, profiles: fields.getAll('profiles') as string[] };
}

export function RoleFields({ principal }: { principal?: Principal }): ReactNode {
  const [role, setRole] = useState<string>(principal?.role ?? 'viewer');
  const names = new Set([...(useProfiles().data ?? []).map(({ name }) => name), ...(principal?.profiles ?? [])]);
  return (
    <>
      <Radio.Group label="Role" name="role" value={role} onChange={setRole}>
        <Stack gap={8} mt={6}>
          {Object.entries(ROLES).map(([name, description]) => (
            <Radio key={name} value={name} label={name} description={description} />
          ))}
        </Stack>
      </Radio.Group>
      {role === 'submitter' && (
        <Group role="group" aria-label="Profiles that it may send to" gap="6px 16px">
          {[...names].map((name) => (
            <Checkbox
              key={name}
              size="xs"
              name="profiles"
              value={name}
              label={name}
              defaultChecked={principal?.profiles.includes(name)}
            />
          ))}
          {names.size === 0 && 'There is no profile to send to yet.'}
        </Group>
      )}
    </>
  );
}
