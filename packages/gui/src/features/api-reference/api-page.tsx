import { Button } from '@mantine/core';
import { formatPath } from '@yardmaster/api';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { ChoiceFilter, TextFilter, useFilters } from '../../components/filters.tsx';
import { Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import { InlineMarkdown } from './inline-markdown.tsx';
import { listOperations, useOpenApi, type Operation } from './openapi.ts';

const getOperationUrl = ({ operationId }: Operation): string => `/reference/${operationId}`;

function OperationTable({ all }: { all: Operation[] }): ReactNode {
  const [{ q, subject }, change] = useFilters(['q', 'subject']);
  const words = q?.toLowerCase().split(/\s+/) ?? [];
  const matches = ({ method, path, summary, tags }: Operation): boolean =>
    (!subject || tags.includes(subject)) &&
    words.every((word) => `${method} ${path} ${summary}`.toLowerCase().includes(word));
  return (
    <>
      <div className="filters">
        <TextFilter label="Search calls" value={q} onChange={(text) => change({ q: text })} />
        <ChoiceFilter
          label="Subject"
          value={subject}
          choices={all.flatMap(({ tags }) => tags).sort()}
          onChange={(tag) => change({ subject: tag })}
        />
      </div>
      <Panel>
        {' '}
        <Table
          label="Calls"
          rows={all.filter(matches)}
          rowKey={({ operationId }) => operationId}
          link={getOperationUrl}
          empty={<EmptyState title="No call matches">Try fewer words, or another subject.</EmptyState>}
          columns={[
            { title: 'Method', cell: ({ method }) => <span className="mono">{method}</span> },
            {
              title: 'Path',
              cell: (operation) => (
                <Link className="mono" to={getOperationUrl(operation)}>
                  {operation.path}
                </Link>
              ),
            },
            { title: 'Summary', layout: 'wrap', cell: ({ summary }) => <InlineMarkdown>{summary}</InlineMarkdown> },
            {
              title: 'Roles',
              minor: true,
              cell: (operation) => <span className="muted">{operation['x-roles']?.join(', ') ?? 'no login'}</span>,
            },
          ]}
        />
      </Panel>
    </>
  );
}

export function ApiPage(): ReactNode {
  return (
    <Page
      title="API"
      actions={
        <Button
          component="a"
          variant="default"
          href={formatPath('GET /openapi.json')}
          download="yardmaster-openapi.json"
        >
          Download OpenAPI
        </Button>
      }
    >
      <QueryResult query={useOpenApi()}>{(document) => <OperationTable all={listOperations(document)} />}</QueryResult>
    </Page>
  );
}
