import { useDebouncedValue } from '@mantine/hooks';
import type { SaveResponse, SourceProblem } from '@yardmaster/api';
import { useState } from 'react';
import { type Action, useAction, useLoader } from '../../api/queries.ts';
import { createIfMatchHeader, api } from '../../api/request.ts';
import { notify } from '../../components/notifications.tsx';
import type { DefinitionKindConfig } from './kinds.ts';

export interface Revision {
  /** 0 before the first save. */
  version: number;
  source: string;
  author?: string;
}

export interface Draft {
  kind: DefinitionKindConfig;
  name: string;
  source: string;
  /** The source once typing has paused. */
  debouncedSource: string;
  /** The version that the edit started from. */
  base: Revision;
  /** A version that another user has saved since `base`. */
  newer?: Revision;
  dirty: boolean;
  problems: SourceProblem[];
  /** Undefined for read-only users. */
  change?: (source: string) => void;
  /** Continues the edit from version `base`, with the text `source`. */
  rebase(base: Revision, source: string): void;
  save: Action<SaveResponse, void>;
}

const EMPTY_REVISION: Revision = { version: 0, source: '' };
const NO_PROBLEMS: SourceProblem[] = [];

interface DraftOptions {
  kind: DefinitionKindConfig;
  name: string;
  saved: Revision | null;
  /** The source of a definition that is not saved yet. */
  initialSource?: string;
  editable: boolean;
}

/** An edit in progress. It tracks the saved version until modified. Saving is conditional on the base version. */
export function useDraft({ kind, name, saved, initialSource, editable }: DraftOptions): Draft {
  const [edit, setEdit] = useState(saved ? undefined : { base: EMPTY_REVISION, source: initialSource ?? '' });
  const dirty = edit !== undefined && edit.source !== edit.base.source;
  const tracksSavedVersion = saved && (!edit || (!dirty && saved.version >= edit.base.version));
  const { base, source } = tracksSavedVersion
    ? { base: saved, source: saved.source }
    : (edit ?? { base: EMPTY_REVISION, source: '' });

  const [debouncedSource] = useDebouncedValue(source, 350);
  const json = { kind: kind.kind, name, source: debouncedSource };
  const check = useLoader(['check', json], (signal) => api.call('POST /authoring/check', { json, signal }), {
    fetchOnce: true,
    keepPrevious: true,
    enabled: editable,
  });

  const save = useAction(
    async () => {
      // A definition that was deleted in the meantime is recreated.
      const replaces = saved && base.version > 0;
      const condition: Record<string, string> = replaces ? createIfMatchHeader(base.version) : { 'If-None-Match': '*' };
      const result = await api.call(`PUT /${kind.kind}s/:name`, { params: { name }, body: source, headers: condition });
      setEdit((latest) => ({ base: { version: result.version, source }, source: latest?.source ?? source }));
      notify('success', `Saved. Version ${result.version} of ${name} is live on every node.`);
      return result;
    },
    { hasInlineError: true },
  );

  return {
    kind,
    name,
    source,
    debouncedSource,
    base,
    newer: saved && saved.version > base.version && !save.isPending ? saved : undefined,
    dirty,
    problems: check.data?.problems ?? NO_PROBLEMS,
    change: editable ? (source) => setEdit({ base, source }) : undefined,
    rebase(base, source) {
      save.reset();
      setEdit({ base, source });
    },
    save,
  };
}
