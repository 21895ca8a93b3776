import { Button, Group, NativeSelect, Radio, Stack, Textarea, TextInput } from '@mantine/core';
import type { TaskView } from '@yardmaster/api';
import type { FormField } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { useAction } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { getTextField } from '../../components/dialog.tsx';

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

/** A number is sent as typed, so that no digits are lost. The API rejects invalid numbers. */
function serializeField({ type }: FormField, inputText: string): string {
  const isLiteral =
    type === 'boolean' ? inputText !== '' : (type === 'number' || type === 'integer') && NUMBER.test(inputText.trim());
  return isLiteral ? inputText : JSON.stringify(inputText);
}

function serializeResult({ form }: TaskView, fields: FormData): string {
  if (!form) return getTextField(fields, 'result');
  const members = Object.entries(form).map(
    ([name, field]) => `"${name}":${serializeField(field, getTextField(fields, name))}`,
  );
  return `{${members.join()}}`;
}

function Field({ name, field }: { name: string; field: FormField }): ReactNode {
  const { type, label = name, optional, options = [], min, max } = field;
  const shared = { name, label, required: !optional };
  if (type === 'boolean') {
    return (
      <Radio.Group {...shared}>
        <Group mt={6}>
          <Radio value="true" label="Yes" required={!optional} />
          <Radio value="false" label="No" />
        </Group>
      </Radio.Group>
    );
  }
  if (type === 'choice') return <NativeSelect {...shared} data={[...new Set(['', ...options])]} />;
  if (type === 'date') return <TextInput {...shared} type="date" />;
  if (type === 'text') return <Textarea {...shared} rows={2} resize="vertical" minLength={min} maxLength={max} />;
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`].filter(Boolean);
  const kind = type === 'integer' ? 'An integer' : 'A number such as 1234.5';
  return <TextInput {...shared} inputMode="decimal" autoComplete="off" description={[kind, ...bounds].join(', ')} />;
}

export function TaskForm({ task }: { task: TaskView }): ReactNode {
  const navigate = useNavigate();
  const complete = useAction(
    (fields: FormData) =>
      api.call('POST /tasks/:id/complete', { params: { id: task.id }, body: serializeResult(task, fields) }),
    { successMessage: 'The task is completed.', onSuccess: () => navigate('/tasks') },
  );
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        complete.mutate(new FormData(event.currentTarget));
      }}
    >
      <Stack gap="sm" p="md">
        {task.form ? (
          Object.entries(task.form).map(([name, field]) => <Field key={name} name={name} field={field} />)
        ) : (
          <Textarea
            name="result"
            label="Result"
            description="JSON for the next profile. It may be left empty."
            rows={4}
          />
        )}
        <Button type="submit" variant="filled" ml="auto" loading={complete.isPending}>
          Complete
        </Button>
      </Stack>
    </form>
  );
}
