import { Code } from '@mantine/core';
import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { DescriptionList, Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Table } from '../../components/table.tsx';
import {
  buildCurlCommand,
  listFields,
  listOperations,
  formatType,
  useOpenApi,
  type Content,
  type Field,
  type OpenApi,
} from './openapi.ts';
import { InlineMarkdown } from './inline-markdown.tsx';

const PARENT = { label: 'API', to: '/reference' };

function Fields({ title, note, fields }: { title: string; note?: string; fields: Field[] }): ReactNode {
  return (
    <Panel title={title} note={note}>
      {fields.length > 0 && (
        <Table
          label={`${title}: fields`}
          rows={fields}
          rowKey={(_, index) => index}
          columns={[
            { title: 'Name', cell: ({ name }) => <span className="mono">{name}</span> },
            { title: 'Required', minor: true, cell: ({ required }) => required && 'yes' },
            {
              title: 'Value',
              layout: 'wrap',
              cell: ({ schema }) => (
                <>
                  <span className="mono">{formatType(schema)}</span>
                  {'default' in schema && `, by default ${JSON.stringify(schema.default)}`}{' '}
                  <span className="muted">
                    <InlineMarkdown>{schema.description}</InlineMarkdown>
                  </span>
                </>
              ),
            },
          ]}
        />
      )}
    </Panel>
  );
}

function Body({ title, content = {} }: { title: string; content?: Content }): ReactNode {
  const [type = 'no body', { schema = {} } = {}] = Object.entries(content)[0] ?? [];
  return <Fields title={title} note={type} fields={listFields(schema)} />;
}

function OperationDetails({ document }: { document: OpenApi }): ReactNode {
  const { id } = useParams();
  const operation = listOperations(document).find(({ operationId }) => operationId === id);
  if (!operation) {
    return (
      <Page title="No such call" parent={PARENT}>
        <EmptyState title="This version of the API does not have it">Choose one from the list.</EmptyState>
      </Page>
    );
  }
  const { default: _problem, ...responses } = operation.responses;
  const parameters = operation.parameters.map(
    ({ name, in: parameterLocation, required = false, description, schema }) => ({
      name: `${name} (${parameterLocation})`,
      required,
      schema: { description, ...schema },
    }),
  );
  return (
    <Page title={`${operation.method} ${operation.path}`} parent={PARENT}>
      <Panel>
        <DescriptionList
          items={{
            Summary: <InlineMarkdown>{operation.summary}</InlineMarkdown>,
            Roles: operation['x-roles']?.join(', ') ?? 'no login',
          }}
        />
        <Code block tabIndex={0}>
          {buildCurlCommand(operation, location.origin)}
        </Code>
      </Panel>
      {parameters.length > 0 && <Fields title="Parameters" fields={parameters} />}
      {operation.requestBody && <Body title="Request body" content={operation.requestBody.content} />}
      {Object.entries(responses).map(([status, { description, content }]) => (
        <Body key={status} title={`${status} ${description}`} content={content} />
      ))}
      <Body title="Errors" content={document.components.responses.Problem.content} />
    </Page>
  );
}

export function OperationPage(): ReactNode {
  return <QueryResult query={useOpenApi()}>{(document) => <OperationDetails document={document} />}</QueryResult>;
}
