import { Button, FileButton, Stack } from '@mantine/core';
import { type ReactNode, useRef } from 'react';
import { useParams } from 'react-router';
import { useAction, useOptionalApi } from '../../api/queries.ts';
import { readAsText } from '../../components/files.ts';
import { Columns } from '../../components/page.tsx';
import type { EditorHandle } from '../../editor/editor.tsx';
import { DefinitionPage, type EditorTarget, getDefinitionPollInterval } from './definition-page.tsx';
import { useDraft } from './draft.ts';
import type { DefinitionPageConfig } from './page-configs.tsx';
import { SourcePanel } from './source-panel.tsx';

function DefinitionEditor({ config, ...target }: EditorTarget & { config: DefinitionPageConfig }): ReactNode {
  const draft = useDraft({ kind: config, ...target });
  const editor = useRef<EditorHandle>(null);
  const resetFileInput = useRef<() => void>(null);
  const load = useAction(async (file: File) => {
    try {
      draft.change?.(await readAsText(file));
    } finally {
      // Otherwise selecting the same file again would fire no change event.
      resetFileInput.current?.();
    }
  });
  const loader = config.fileExtensions && (
    <FileButton accept={config.fileExtensions} resetRef={resetFileInput} onChange={(file) => file && load.mutate(file)}>
      {(props) => <Button {...props}>Load a file</Button>}
    </FileButton>
  );
  return (
    <Columns ratios={[3, 2]}>
      <SourcePanel draft={draft} editor={editor} actions={loader} />
      <Stack gap={14}>
        <config.Aside draft={draft} />
      </Stack>
    </Columns>
  );
}

export function DefinitionEditorPage({ config }: { config: DefinitionPageConfig }): ReactNode {
  const params = { name: useParams().name! };
  const query = useOptionalApi(`GET /${config.kind}s/:name`, { params, refetchInterval: getDefinitionPollInterval });
  return (
    <DefinitionPage kind={config} query={query} editor={(target) => <DefinitionEditor config={config} {...target} />} />
  );
}
