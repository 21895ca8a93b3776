import { ActionIcon, Button, Menu, TextInput, useComputedColorScheme, useMantineColorScheme } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { OIDC_USER_PREFIX } from '@yardmaster/protocol';
import { ChevronDown, Moon, Sun } from 'lucide-react';
import type { ReactNode } from 'react';
import { useAction } from '../api/queries.ts';
import { api } from '../api/request.ts';
import { useSession } from '../api/session.ts';
import { Dialog, DialogForm, NewPasswordInput, getTextField } from '../components/dialog.tsx';

export function AccountMenu(): ReactNode {
  const { name, role } = useSession();
  const { setColorScheme } = useMantineColorScheme();
  const otherScheme = useComputedColorScheme('light', { getInitialValueInEffect: false }) === 'dark' ? 'light' : 'dark';
  const [isChangingPassword, { open, close }] = useDisclosure();
  const logOut = useAction(() => api.call('DELETE /session'), { onSuccess: () => location.assign('/') });
  return (
    <>
      <ActionIcon ml={8} aria-label={`Switch to ${otherScheme} colours`} onClick={() => setColorScheme(otherScheme)}>
        {otherScheme === 'dark' ? <Moon size={16} /> : <Sun size={16} />}
      </ActionIcon>
      <Menu>
        <Menu.Target>
          <Button bd="none" px={8} aria-label={`Account of ${name}`} rightSection={<ChevronDown size={14} />}>
            {name}
          </Button>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Label>Role: {role}</Menu.Label>
          <Menu.Item onClick={() => setColorScheme('auto')}>Use the system’s colours</Menu.Item>
          {!name.startsWith(OIDC_USER_PREFIX) && <Menu.Item onClick={open}>Change password</Menu.Item>}
          <Menu.Item onClick={() => logOut.mutate()}>Log out</Menu.Item>
        </Menu.Dropdown>
      </Menu>
      {isChangingPassword && (
        <Dialog title="Change your password" onClose={close}>
          <DialogForm
            verb="Change"
            successMessage="Your password is changed."
            action={(fields) =>
              api.call('POST /session/password', {
                json: { current: getTextField(fields, 'current'), password: getTextField(fields, 'password') },
              })
            }
          >
            <TextInput
              label="Current password"
              name="current"
              type="password"
              autoComplete="current-password"
              required
              data-autofocus
            />
            <NewPasswordInput label="New password" required />
          </DialogForm>
        </Dialog>
      )}
    </>
  );
}
