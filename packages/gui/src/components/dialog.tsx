import { Button, type ButtonProps, Group, Modal, Stack, TextInput } from '@mantine/core';
import { useDisclosure } from '@mantine/hooks';
import { createContext, type ReactNode, use, useState } from 'react';
import { useAction } from '../api/queries.ts';
import { createIfMatchHeader } from '../api/request.ts';
import { ErrorMessage } from './query-states.tsx';

const CloseDialogContext = createContext(() => {});

interface DialogProps {
  title: string;
  width?: number | string;
  /** Shown above another open dialog. */
  isTopmost?: boolean;
  onClose: () => void;
  children: ReactNode;
}

export function Dialog({ title, width, isTopmost, onClose, children }: DialogProps): ReactNode {
  return (
    <Modal
      opened
      onClose={onClose}
      title={title}
      size={width}
      closeOnClickOutside={false}
      zIndex={isTopmost ? 300 : undefined}
    >
      <CloseDialogContext value={onClose}>{children}</CloseDialogContext>
    </Modal>
  );
}

type DialogButtonProps = Omit<DialogProps, 'onClose' | 'isTopmost'> &
  ButtonProps & { label: string; 'aria-label'?: string };

/** The content is mounted on each opening, so it always starts fresh. */
export function DialogButton({ label, title, width, children, ...button }: DialogButtonProps): ReactNode {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button {...button} onClick={open}>
        {label}
      </Button>
      {opened && (
        <Dialog title={title} width={width} onClose={close}>
          {children}
        </Dialog>
      )}
    </>
  );
}

interface DialogFormProps<Result> {
  /** The label of the button that submits. */
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  action: (fields: FormData) => Promise<Result>;
  /** Shown as a notification on success. */
  successMessage?: string;
  /** Keeps the dialog open and renders the result of `action`. */
  renderResult?: (result: Result) => ReactNode;
  children: ReactNode;
}

export function DialogForm<Result>(props: DialogFormProps<Result>): ReactNode {
  const { verb, danger, disabled, action, successMessage, renderResult, children } = props;
  const close = use(CloseDialogContext);
  const submission = useAction(action, {
    successMessage,
    hasInlineError: true,
    onSuccess: renderResult ? undefined : close,
  });

  if (renderResult && submission.isSuccess) {
    return (
      <Stack>
        {renderResult(submission.data as Result)}
        <Button ml="auto" onClick={close}>
          Done
        </Button>
      </Stack>
    );
  }
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        submission.mutate(new FormData(event.currentTarget));
      }}
    >
      <Stack gap="sm">
        {children}
        <ErrorMessage error={submission.error} />
        <Group justify="end" gap="xs" mt={4}>
          <Button onClick={close}>Back</Button>
          <Button
            type="submit"
            variant="filled"
            color={danger ? 'red' : undefined}
            disabled={disabled}
            loading={submission.isPending}
          >
            {verb}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

export function getTextField(fields: FormData, name: string): string {
  const value = fields.get(name);
  return typeof value === 'string' ? value : '';
}

export function NewPasswordInput({ label, required }: { label: string; required: boolean }): ReactNode {
  return (
    <TextInput
      label={label}
      description={`8 characters or more.${required ? '' : ' Leave it empty to keep the current one.'}`}
      name="password"
      type="password"
      autoComplete="new-password"
      minLength={8}
      required={required}
    />
  );
}

interface DeleteButtonProps {
  verb?: string;
  name: string;
  /** `action` gets the value that this had when the dialog opened, as an `If-Match` header. */
  version?: number;
  action: (headers?: Record<string, string>) => Promise<unknown>;
  /** Describes the consequences. */
  children: ReactNode;
  inRow?: boolean;
}

function DeleteForm({ verb, name, version, action, children }: DeleteButtonProps & { verb: string }): ReactNode {
  const [headers] = useState(version === undefined ? undefined : createIfMatchHeader(version));
  return (
    <DialogForm verb={verb} danger action={() => action(headers)} successMessage={`${name} is removed.`}>
      {children}
    </DialogForm>
  );
}

export function DeleteButton({ verb = 'Delete', ...props }: DeleteButtonProps): ReactNode {
  const title = `${verb} ${props.name}`;
  return (
    <DialogButton label={verb} aria-label={title} title={`${title}?`} size={props.inRow ? 'compact-xs' : 'xs'}>
      <DeleteForm verb={verb} {...props} />
    </DialogButton>
  );
}
