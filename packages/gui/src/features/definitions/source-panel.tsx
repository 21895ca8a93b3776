import { Button, Group } from '@mantine/core';
import { useDisclosure, useHotkeys, useWindowEvent } from '@mantine/hooks';
import type { ReactNode, RefObject } from 'react';
import { useBlocker } from 'react-router';
import { useApi } from '../../api/queries.ts';
import { hasStatus, type Query } from '../../api/request.ts';
import { Dialog } from '../../components/dialog.tsx';
import { Panel } from '../../components/page.tsx';
import { ErrorMessage } from '../../components/query-states.tsx';
import { Callout, StatusIndicator } from '../../components/status.tsx';
import { Editor, type EditorHandle } from '../../editor/editor.tsx';
import { ConflictDialog } from './conflict.tsx';
import type { Draft } from './draft.ts';
import './definitions.css';

function UnsavedChangesGuard({ dirty }: { dirty: boolean }): ReactNode {
  const blocker = useBlocker(
    ({ currentLocation, nextLocation }) => dirty && currentLocation.pathname !== nextLocation.pathname,
  );
  useWindowEvent('beforeunload', (event) => dirty && event.preventDefault());
  if (blocker.state !== 'blocked') return null;
  return (
    <Dialog title="Leave without saving?" onClose={() => blocker.reset()}>
      <Group justify="end" gap="xs">
        <Button onClick={() => blocker.reset()} data-autofocus>
          Keep editing
        </Button>
        <Button variant="filled" color="red" onClick={() => blocker.proceed()}>
          Discard my edit
        </Button>
      </Group>
    </Dialog>
  );
}

interface SourcePanelProps {
  draft: Draft;
  editor: RefObject<EditorHandle | null>;
  actions?: ReactNode;
}

/** The editor of a definition, with its problems, saving and conflicts. */
export function SourcePanel({ draft, editor, actions }: SourcePanelProps): ReactNode {
  const { kind, base, newer, dirty, problems, change, save } = draft;
  const hasCompletion = kind.language === 'yaml' && change !== undefined;
  const schema = useApi('GET /authoring/schema', {
    // The query is enabled only for YAML kinds.
    query: { kind: kind.kind } as Query<'GET /authoring/schema'>,
    fetchOnce: true,
    enabled: hasCompletion,
  }).data;
  const [isComparing, { open, close }] = useDisclosure();
  function submit(): void {
    if (dirty && !save.isPending) save.mutate(undefined, { onError: (error) => hasStatus(error, 412) && open() });
  }
  useHotkeys([['mod+S', submit]], []);

  // Problems are listed below, and a conflict has its own notice.
  const isErrorShownElsewhere =
    (hasStatus(save.error, 422) && problems.length > 0) || (hasStatus(save.error, 412) && newer);
  return (
    <Panel
      title="Source"
      className="editor-panel"
      note={
        dirty ? (
          <StatusIndicator severity="warning">not saved</StatusIndicator>
        ) : (
          `version ${base.version}${change ? '' : ', which only an admin may edit'}`
        )
      }
      actions={
        change && (
          <>
            {actions}
            {dirty && base.version > 0 && <Button onClick={() => draft.rebase(base, base.source)}>Discard</Button>}
            <Button variant="filled" disabled={!dirty} loading={save.isPending} onClick={submit} title="Ctrl+S">
              Save
            </Button>
          </>
        )
      }
    >
      {newer && (
        <Callout severity="warning" actions={<Button onClick={open}>Compare</Button>}>
          {newer.author} saved version {newer.version} while you were editing.
        </Callout>
      )}
      {!isErrorShownElsewhere && <ErrorMessage error={save.error} />}
      <Editor
        ref={editor}
        label={`Source of the ${kind.noun}`}
        language={kind.language}
        value={draft.source}
        onChange={
          change &&
          ((source) => {
            if (save.isError) save.reset();
            change(source);
          })
        }
        schema={schema}
        problems={problems}
      />
      {problems.length > 0 && (
        <ul className="problems" aria-label="Problems" data-severity="error">
          {problems.map((problem, index) => (
            <li key={index}>
              <button type="button" onClick={() => editor.current?.goTo(problem)}>
                <span className="severity-text">Line {problem.line}</span>{' '}
                <span className="prose">{problem.message}</span>
              </button>
            </li>
          ))}
        </ul>
      )}
      {isComparing && newer && <ConflictDialog draft={draft} newer={newer} onClose={close} />}
      <UnsavedChangesGuard dirty={dirty} />
    </Panel>
  );
}
