import { Button, Group, Stack, Text } from '@mantine/core';
import type { ConnectionSummary, DefinitionSummary } from '@yardmaster/api';
import type { ComponentType, ReactNode } from 'react';
import { useProfiles } from '../../api/cluster.ts';
import { SLOW_POLL_INTERVAL_MS, useAction } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { ProfileName } from '../../components/links.tsx';
import { Panel } from '../../components/page.tsx';
import { StatusIndicator, Tags } from '../../components/status.tsx';
import { type Column, Table } from '../../components/table.tsx';
import { TextViewer } from '../../data/lines.tsx';
import type { Draft } from './draft.ts';
import { createKindConfig, type DefinitionKindConfig } from './kinds.ts';

/** Configures the list and editor pages of a definition kind. */
export interface DefinitionPageConfig extends DefinitionKindConfig {
  kind: Exclude<DefinitionKindConfig['kind'], 'profile'>;
  /** A one-sentence description. */
  purpose: string;
  /** The initial source of a new definition. */
  template: (name: string) => string;
  /** The file extensions accepted for upload. */
  fileExtensions?: string;
  columns?: Column<DefinitionSummary & Partial<ConnectionSummary>>[];
  /** Rendered above the list. */
  Notice?: ComponentType;
  /** Rendered next to the editor. */
  Aside: ComponentType<{ draft: Draft }>;
}

function Usage({ example, children }: { example: string; children: ReactNode }): ReactNode {
  return (
    <Panel title="Use it in a profile">
      <Text size="sm" px={14} pt={10}>
        {children}
      </Text>
      <TextViewer label="Example" text={example} />
    </Panel>
  );
}

export const TABLES: DefinitionPageConfig = {
  ...createKindConfig('table'),
  purpose: 'Translate one system’s codes into another’s.',
  template: () => 'code,name\nDE,Germany\nFR,France\n',
  fileExtensions: '.csv,.tsv,.txt',
  Aside: ({ draft }) => (
    <Usage example={`steps:\n  - set:\n      translated: lookup('${draft.name}', record.code)`}>
      A code table is CSV with a header. Its first column holds the keys.
    </Usage>
  ),
};

export const MODULES: DefinitionPageConfig = {
  ...createKindConfig('module'),
  purpose: 'JavaScript that several profiles share.',
  template: () => 'export function normalizeCode(text) {\n  return text.trim().toUpperCase();\n}\n',
  fileExtensions: '.js,.mjs',
  Aside: ({ draft }) => (
    <Usage example={`steps:\n  - set:\n      code: modules['${draft.name}'].normalizeCode(record.code)`}>
      Expressions and scripts can call what a module exports.
    </Usage>
  ),
};

/** With `source`, tests that text in place of the saved one. */
function ConnectionTestButton({ name, source }: { name: string; source?: string }): ReactNode {
  const json = source === undefined ? undefined : { source };
  const test = useAction(() => api.call('POST /connections/:name/test', { params: { name }, json }), {
    hasInlineError: true,
  });
  const result = test.error ? { ok: false, message: test.error.message } : test.data;
  if (!useHasRole('admin')) return <span className="muted">An admin can test it.</span>;
  return (
    <Group gap="sm" wrap="nowrap" align="start">
      <Button
        size="compact-xs"
        flex="none"
        aria-label={`Test ${name}`}
        loading={test.isPending}
        onClick={() => test.mutate()}
      >
        Test
      </Button>
      <span role="status" className="prose">
        {result && (
          <>
            <StatusIndicator severity={result.ok ? 'success' : 'error'}>
              {result.ok ? 'works' : 'fails'}
            </StatusIndicator>{' '}
            {result.message}
          </>
        )}
      </span>
    </Group>
  );
}

function ConnectorProblems(): ReactNode {
  const broken = useProfiles(SLOW_POLL_INTERVAL_MS).data?.filter(({ health }) => health === 'broken');
  if (!broken?.length) return null;
  return (
    <Panel title="Connector problems" note="Each agent retries automatically, and blocks nothing else.">
      <Table
        label="Broken agents"
        rows={broken}
        rowKey={({ name }) => name}
        columns={[
          { title: 'Profile', cell: ({ name }) => <ProfileName name={name} /> },
          { title: 'Agent', cell: ({ agent }) => <StatusIndicator severity="error">{agent}</StatusIndicator> },
          { title: 'Cause', layout: 'wrap', cell: ({ problem }) => <code>{problem}</code> },
        ]}
      />
    </Panel>
  );
}

function ConnectionAside({ draft: { name, source, dirty } }: { draft: Draft }): ReactNode {
  return (
    <>
      <Panel title="Connection test" note="Signs in from the leader, with the source in the editor.">
        <Stack p={14}>
          <ConnectionTestButton key={source} name={name} source={dirty ? source : undefined} />
        </Stack>
      </Panel>
      <Usage example={`connection: ${name}`}>
        An agent or a response names the connection in place of its address and credentials. Keep passwords as secrets,
        and write <code>{'${secrets.NAME}'}</code> here.
      </Usage>
    </>
  );
}

export const CONNECTIONS: DefinitionPageConfig = {
  ...createKindConfig('connection'),
  purpose: 'The address and credentials of an external system, shared by all profiles.',
  template: (name) => `name: ${name}\ntype: http\noptions:\n  url: https://erp.example.com/api\n`,
  columns: [
    { title: 'Type', cell: ({ type }) => type && <Tags value={[type]} /> },
    { title: 'Test', layout: 'wrap', cell: ({ name }) => <ConnectionTestButton name={name} /> },
  ],
  Notice: ConnectorProblems,
  Aside: ConnectionAside,
};
