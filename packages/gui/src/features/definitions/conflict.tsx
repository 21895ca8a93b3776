import { Button, Group, Stack } from '@mantine/core';
import { type ReactNode, useMemo } from 'react';
import { Dialog } from '../../components/dialog.tsx';
import { notify } from '../../components/notifications.tsx';
import { Columns, Panel } from '../../components/page.tsx';
import { Diff } from '../../data/lines.tsx';
import type { Draft, Revision } from './draft.ts';
import { mergeEdits } from './merge.ts';

/** Does not save: each choice returns to the editor. */
export function ConflictDialog({
  draft,
  newer,
  onClose,
}: {
  draft: Draft;
  newer: Revision;
  onClose: () => void;
}): ReactNode {
  const { base, source } = draft;
  const merged = useMemo(() => mergeEdits(base.source, newer.source, source), [base.source, newer.source, source]);

  function resolveConflict(text: string): void {
    draft.rebase(newer, text);
    if (text !== newer.source) notify('warning', 'Not saved yet. Review it, then save.');
    onClose();
  }

  return (
    <Dialog title={`${newer.author} saved version ${newer.version} first`} width={1100} onClose={onClose}>
      <Stack gap="sm">
        <span>
          Your edit is not saved, and not lost.{' '}
          {merged === undefined
            ? 'The two changes modify the same lines, so you must choose.'
            : 'The two can be combined.'}
        </span>
        <Columns>
          <Panel title="Their change">
            <Diff label="Their lines" before={base.source} after={newer.source} />
          </Panel>
          <Panel title="Your change">
            <Diff label="Your lines" before={base.source} after={source} />
          </Panel>
        </Columns>
        <Group justify="end" gap="xs">
          <Button onClick={() => resolveConflict(newer.source)}>Take theirs</Button>
          <Button onClick={() => resolveConflict(source)}>Keep mine</Button>
          {merged !== undefined && (
            <Button variant="filled" onClick={() => resolveConflict(merged)}>
              Combine both
            </Button>
          )}
        </Group>
      </Stack>
    </Dialog>
  );
}
