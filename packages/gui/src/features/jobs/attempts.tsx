import { Button } from '@mantine/core';
import type { JobView } from '@yardmaster/api';
import type { InputInfo, ResponseOutcome } from '@yardmaster/protocol';
import { type ReactNode, useState } from 'react';
import { formatCountWithNoun } from '../../components/format.ts';
import { DescriptionList, Panel } from '../../components/page.tsx';
import { StatusLabel } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { Time } from '../../components/time.tsx';
import { TextViewer } from '../../data/lines.tsx';
import { formatRunTime } from './job-table.tsx';

export function Responses({ responses }: { responses: ResponseOutcome[] }): ReactNode {
  if (responses.length === 0) return null;
  return (
    <Panel title="Responses">
      <Table
        label="Outcomes of the responses"
        rows={responses}
        rowKey={(_, index) => index}
        columns={[
          { title: 'Type', cell: ({ type }) => type },
          { title: 'Outcome', cell: ({ status }) => <StatusLabel value={status} /> },
          { title: 'Details', layout: 'wrap', cell: ({ note }) => <code>{note}</code> },
        ]}
      />
    </Panel>
  );
}

export function Attempts({ job: { history, status } }: { job: JobView }): ReactNode {
  const [selectedNumber, setSelectedNumber] = useState<number>();
  const attempts = history.map((attempt, index) => ({ ...attempt, number: index + 1 }));
  const attemptWithLogs =
    attempts.find(({ number }) => number === selectedNumber) ?? attempts.findLast(({ logs }) => logs.length > 0);
  if (attempts.length === 0) return null;
  return (
    <>
      <Panel title="Attempts">
        <Table
          label="Attempts that have ended"
          rows={attempts}
          rowKey={({ number }) => number}
          columns={[
            { title: 'No.', cell: ({ number }) => number },
            { title: 'Ended', cell: ({ endedAt }) => <Time value={endedAt} /> },
            { title: 'Node', cell: ({ node }) => node },
            { title: 'Version', layout: 'end', minor: true, cell: ({ version }) => version },
            { title: 'Duration', layout: 'end', cell: formatRunTime },
            {
              title: 'Outcome',
              layout: 'wrap',
              cell: ({ error, number }) =>
                error ? (
                  <code className="severity-text" data-severity="error">
                    {error.message}
                  </code>
                ) : (
                  <StatusLabel value={status === 'succeeded' && number === attempts.length ? status : 'cancelled'} />
                ),
            },
            attempts.filter(({ logs }) => logs.length > 0).length > 1 && {
              title: 'Log',
              layout: 'end',
              cell: ({ logs, number }) =>
                logs.length > 0 && (
                  <Button
                    size="compact-xs"
                    aria-pressed={number === attemptWithLogs?.number}
                    onClick={() => setSelectedNumber(number)}
                  >
                    {formatCountWithNoun(logs.length, 'line')}
                  </Button>
                ),
            },
          ]}
        />
      </Panel>
      {attemptWithLogs && (
        <Panel title="Log" note={`of attempt ${attemptWithLogs.number}`}>
          <TextViewer label="Log lines" text={attemptWithLogs.logs.join('\n')} />
        </Panel>
      )}
    </>
  );
}

/** Shows the metadata available to expressions as `input`, other than the name and content type. */
export function InputDetails({ info: { headers, query, params, scheduledAt } }: { info: InputInfo }): ReactNode {
  const details = Object.entries({ params, query, headers }).flatMap(([group, values = {}]) =>
    Object.entries(values).map(([key, value]) => [`${group}.${key}`, value]),
  );
  if (details.length === 0 && !scheduledAt) return null;
  return (
    <Panel title="Input metadata">
      <DescriptionList items={{ scheduledAt, ...(Object.fromEntries(details) as Record<string, string>) }} />
    </Panel>
  );
}
