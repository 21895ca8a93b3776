import { SegmentedControl } from '@mantine/core';
import type { VersionView } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { SLOW_POLL_INTERVAL_MS, useApi } from '../../api/queries.ts';
import { createIfMatchHeader, api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { useFilters } from '../../components/filters.tsx';
import { Columns, Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { QueryResult } from '../../components/query-states.tsx';
import { Tags } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';
import { Diff } from '../../data/lines.tsx';
import type { Revision } from './draft.ts';
import type { DefinitionRef } from './kinds.ts';

const PAGE_SIZE = 15;
const VIEWS = ['What it changed', 'Against the live one'];

interface ComparisonProps {
  definition: DefinitionRef;
  live: Revision;
  picked: VersionView;
  previous?: VersionView;
}

function RollbackForm(props: Omit<ComparisonProps, 'previous'>): ReactNode {
  // The rollback replaces only the version that its diff showed when the dialog opened.
  const [{ definition, live, picked }] = useState(props);
  const { version, source } = picked;
  return (
    <DialogForm
      verb="Roll back"
      action={() =>
        api.call(`POST /${definition.kind}s/:name/rollback`, {
          params: { name: definition.name },
          json: { version },
          headers: createIfMatchHeader(live.version),
        })
      }
      successMessage={`The text of version ${version} is live again.`}
    >
      This change is saved as a new version, and is live at once.
      <Panel>
        <Diff label="What the rollback changes" before={live.source} after={source} />
      </Panel>
    </DialogForm>
  );
}

function Comparison({ definition, live, picked, previous }: ComparisonProps): ReactNode {
  const { version, source } = picked;
  const [view, setView] = useState(VIEWS[0]);
  const canRollBack = useHasRole('admin');
  const before = view === VIEWS[0] || version === live.version ? (previous?.source ?? '') : live.source;
  return (
    <Panel
      title={`Version ${version}`}
      className="editor-panel"
      actions={
        version !== live.version && (
          <>
            <SegmentedControl aria-label="Comparison" data={VIEWS} value={view} onChange={setView} />
            {canRollBack && (
              <DialogButton label="Roll back to this" title={`Roll back to version ${version}?`} width={800}>
                <RollbackForm definition={definition} live={live} picked={picked} />
              </DialogButton>
            )}
          </>
        )
      }
    >
      <Diff label="Changed lines" before={before} after={source} />
    </Panel>
  );
}

export function Versions({ definition, live }: { definition: DefinitionRef; live: Revision }): ReactNode {
  const paging = usePaging();
  const [filters] = useFilters(['version']);
  const operation = `GET /${definition.kind}s/:name/versions` as const;
  const params = { name: definition.name };
  const query = useApi(operation, {
    params,
    query: { limit: PAGE_SIZE, cursor: paging.cursor },
    refetchInterval: SLOW_POLL_INTERVAL_MS * 3,
  });
  const items = query.data?.items ?? [];
  const index = Math.max(
    items.findIndex(({ version }) => String(version) === filters.version),
    0,
  );
  // The last one of a page is compared with the first of the next.
  const cursor = query.data?.next ?? undefined;
  const nextPageQuery = useApi(operation, { params, query: { limit: 1, cursor }, enabled: Boolean(cursor) });
  const getVersionLink = ({ version }: VersionView): string => `?version=${version}`;
  return (
    <QueryResult query={query}>
      {({ next }) => (
        <Columns ratios={[1, 2]}>
          <Panel>
            <Table
              label="Versions"
              rows={items}
              rowKey={({ version }) => version}
              link={getVersionLink}
              isCurrent={(row) => row === items[index]}
              columns={[
                {
                  title: 'Version',
                  cell: (row) => (
                    <>
                      <Link to={getVersionLink(row)}>Version {row.version}</Link>{' '}
                      {row.version === live.version && <Tags value={['live']} />}
                    </>
                  ),
                },
                { title: 'Author', layout: 'fill', cell: ({ author }) => author },
                { title: 'Saved', layout: 'end', cell: ({ savedAt }) => <Time value={savedAt} /> },
              ]}
            />
            <Pager paging={paging} next={next} />
          </Panel>
          {items[index] && (
            <Comparison
              definition={definition}
              live={live}
              picked={items[index]}
              previous={items[index + 1] ?? (next ? nextPageQuery.data?.items[0] : undefined)}
            />
          )}
        </Columns>
      )}
    </QueryResult>
  );
}
