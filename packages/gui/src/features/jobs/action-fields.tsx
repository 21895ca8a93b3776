import { Group, NativeSelect, NumberInput, TextInput } from '@mantine/core';
import type { BulkRequest } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { getTextField } from '../../components/dialog.tsx';

const VERSIONS = [
  { value: 'current', label: 'The current one' },
  { value: 'original', label: 'The one that the job ran on' },
];

export function ReplayFields(): ReactNode {
  return (
    <Group grow>
      <NativeSelect name="version" label="Profile version" data={VERSIONS} />
      <NumberInput
        name="response"
        label="Only response number"
        placeholder="All responses"
        min={1}
        allowDecimal={false}
      />
    </Group>
  );
}

export function NoteField(): ReactNode {
  return <TextInput name="note" label="Note" maxLength={1000} />;
}

/** What was entered in these fields. */
export function readActionOptions(fields: FormData): Pick<BulkRequest, 'version' | 'response' | 'note'> {
  return {
    version: getTextField(fields, 'version') === 'original' ? 'original' : undefined,
    response: Number(getTextField(fields, 'response')) || undefined,
    note: getTextField(fields, 'note') || undefined,
  };
}
