import { FileInput } from '@mantine/core';
import type { DefinitionSummary } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { SLOW_POLL_INTERVAL_MS, useAllPages } from '../../api/queries.ts';
import { useHasRole } from '../../api/session.ts';
import { DialogButton } from '../../components/dialog.tsx';
import { getFileField, readAsText } from '../../components/files.ts';
import { Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';
import { type InitialDraft, getDefinitionPath } from './kinds.ts';
import { NewDefinition } from './new-definition.tsx';
import type { DefinitionPageConfig } from './page-configs.tsx';

export function DefinitionListPage({ config }: { config: DefinitionPageConfig }): ReactNode {
  const { noun, plural, purpose, fileExtensions, columns = [], Notice } = config;
  const query = useAllPages(`GET /${config.kind}s`, { refetchInterval: SLOW_POLL_INTERVAL_MS });
  const getLink = ({ name }: DefinitionSummary): string => getDefinitionPath(config, name);

  async function createDraft(name: string, fields: FormData): Promise<InitialDraft> {
    const file = getFileField(fields);
    return { source: file ? await readAsText(file) : config.template(name) };
  }

  return (
    <Page
      title={plural}
      titleSuffix={<span className="muted">{purpose}</span>}
      actions={
        useHasRole('admin') && (
          <DialogButton label={`New ${noun}`} title={`New ${noun}`} variant="filled">
            <NewDefinition kind={config} existing={query.data ?? []} createDraft={createDraft}>
              {fileExtensions && (
                <FileInput
                  label="File"
                  name="file"
                  accept={fileExtensions}
                  placeholder="Choose one, or start from an example"
                />
              )}
            </NewDefinition>
          </DialogButton>
        )
      }
    >
      {Notice && <Notice />}
      <Panel>
        <QueryResult query={query}>
          {(entries) => (
            <Table
              label={plural}
              rows={entries}
              rowKey={({ name }) => name}
              link={getLink}
              empty={
                <EmptyState title={`No ${plural.toLowerCase()} yet`}>An admin adds one with “New {noun}”.</EmptyState>
              }
              columns={[
                {
                  title: 'Name',
                  layout: columns.length > 0 ? undefined : 'fill',
                  cell: (entry) => <Link to={getLink(entry)}>{entry.name}</Link>,
                },
                ...columns,
                { title: 'Version', layout: 'end', cell: ({ version }) => version },
                { title: 'Author', cell: ({ author }) => author },
                { title: 'Saved', layout: 'end', cell: ({ savedAt }) => <Time value={savedAt} /> },
              ]}
            />
          )}
        </QueryResult>
      </Panel>
    </Page>
  );
}
