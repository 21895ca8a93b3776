import { TextInput } from '@mantine/core';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { DialogForm, getTextField } from '../../components/dialog.tsx';
import { type InitialDraft, type DefinitionKindConfig, getDefinitionPath } from './kinds.ts';

interface NewDefinitionProps {
  kind: DefinitionKindConfig;
  existing: { name: string }[];
  createDraft: (name: string, fields: FormData) => InitialDraft | Promise<InitialDraft>;
  children?: ReactNode;
}

/** Asks for a name and opens the editor. Nothing is saved yet. */
export function NewDefinition({ kind, existing, createDraft, children }: NewDefinitionProps): ReactNode {
  const navigate = useNavigate();
  async function open(fields: FormData): Promise<void> {
    const name = getTextField(fields, 'name');
    if (existing.some((other) => other.name === name)) throw new Error(`There is a ${kind.noun} "${name}" already.`);
    await navigate(getDefinitionPath(kind, name), { state: await createDraft(name, fields) });
  }
  return (
    <DialogForm verb="Open the editor" action={open}>
      <TextInput
        label="Name"
        name="name"
        description="Letters, digits, - and _"
        pattern="[A-Za-z0-9][\w\-]{0,63}"
        autoComplete="off"
        required
        data-autofocus
      />
      {children}
    </DialogForm>
  );
}
