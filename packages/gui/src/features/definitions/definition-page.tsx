import type { UseQueryResult } from '@tanstack/react-query';
import type { DefinitionSummary } from '@yardmaster/api';
import { Fragment, type ReactNode, useState } from 'react';
import { Link, useLocation, useNavigate, useParams } from 'react-router';
import { SLOW_POLL_INTERVAL_MS } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { DeleteButton } from '../../components/dialog.tsx';
import { Page } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import type { Revision } from './draft.ts';
import { type InitialDraft, type DefinitionKindConfig, getDefinitionPath } from './kinds.ts';
import { Versions } from './versions.tsx';

type View = DefinitionSummary & { source: string | null };

/** A source with more characters than this, such as a long code table, is polled less often. */
const LARGE_SOURCE_LENGTH = 100_000;

export function getDefinitionPollInterval(view: View | null | undefined): number {
  return (view?.source?.length ?? 0) > LARGE_SOURCE_LENGTH ? SLOW_POLL_INTERVAL_MS * 6 : SLOW_POLL_INTERVAL_MS / 2;
}

export interface EditorTarget {
  name: string;
  saved: Revision | null;
  initialSource?: string;
  editable: boolean;
}

interface DefinitionPageProps<Saved> {
  kind: DefinitionKindConfig;
  /** The saved definition, or null if there is none. */
  query: UseQueryResult<Saved | null>;
  titleSuffix?: (saved: Saved) => ReactNode;
  actions?: (saved: Saved) => ReactNode;
  /** Rendered above the editor, also for users who may not see the source. */
  summary?: (saved: Saved) => ReactNode;
  editor: (target: EditorTarget) => ReactNode;
}

/** The layout of `KIND/:name` and `KIND/:name/versions`. */
export function DefinitionPage<Saved extends View>(props: DefinitionPageProps<Saved>): ReactNode {
  const { kind, query, titleSuffix, actions, summary, editor } = props;
  const { name = '', tab } = useParams();
  const initialSource = (useLocation().state as InitialDraft | null)?.source;
  const navigate = useNavigate();
  const editable = useHasRole('admin');
  const path = getDefinitionPath(kind, name);

  const view = query.data;
  const saved = view?.source == null ? null : { ...view, source: view.source };
  // Keep the editor open if another user deletes the definition.
  const [editedName, setEditedName] = useState<string>();
  if (saved && editable && editedName !== name) setEditedName(name);

  async function remove(headers?: Record<string, string>): Promise<void> {
    await api.call(`DELETE /${kind.kind}s/:name`, { params: { name }, headers });
    await navigate(kind.path);
  }

  function renderBody(): ReactNode {
    if (saved && tab === 'versions') return <Versions definition={{ kind: kind.kind, name }} live={saved} />;
    if (!view && initialSource === undefined && editedName !== name) {
      return (
        <EmptyState title={`There is no ${kind.noun} of this name`} action={<Link to={kind.path}>Show all</Link>} />
      );
    }
    return (
      <Fragment key={name}>
        {view && summary?.(view)}
        {(saved || !view) && editor({ name, saved, initialSource, editable })}
      </Fragment>
    );
  }

  const tabs = [
    { label: editable ? 'Editor' : 'Source', to: path },
    { label: 'Versions', to: `${path}/versions` },
  ];
  return (
    <Page
      title={name}
      parent={{ label: kind.plural, to: kind.path }}
      titleSuffix={view && titleSuffix?.(view)}
      tabs={saved ? tabs : undefined}
      actions={
        view && (
          <>
            {actions?.(view)}
            {editable && (
              <DeleteButton name={name} version={view.version} action={remove}>
                The {kind.noun} is removed from every node at once. Whatever still uses it will fail.
              </DeleteButton>
            )}
          </>
        )
      }
    >
      <QueryResult query={query}>{renderBody}</QueryResult>
    </Page>
  );
}
