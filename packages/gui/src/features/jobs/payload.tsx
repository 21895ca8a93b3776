import { ActionIcon, Button, SegmentedControl } from '@mantine/core';
import { type JobView, formatPath } from '@yardmaster/api';
import { Download } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { useApi } from '../../api/queries.ts';
import { formatCount, formatCountWithNoun, formatBytes } from '../../components/format.ts';
import { Panel } from '../../components/page.tsx';
import { Pager, usePaging } from '../../components/pager.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { TextViewer } from '../../data/lines.tsx';
import { RecordTable, RecordTree } from '../../data/records.tsx';

const VIEWS = ['Text', 'Table', 'Tree'] as const;
type View = (typeof VIEWS)[number];

interface ViewProps {
  id: string;
  side: PayloadProps['side'];
  label: string;
}

function TextView({
  id,
  side,
  label,
  line,
  setView,
}: ViewProps & { line?: number; setView: (view: View) => void }): ReactNode {
  const paging = usePaging(String(line));
  const part = paging.cursor ? { offset: Number(paging.cursor) } : { line };
  return (
    <QueryResult query={useApi(`GET /jobs/:id/${side}/text`, { params: { id }, query: part, fetchOnce: true })}>
      {({ text, firstLine, offset, nextOffset, size }) => {
        if (text === null) {
          return (
            <EmptyState
              title="This is not text"
              action={<Button onClick={() => setView('Table')}>Show its records</Button>}
            >
              Download it, or see it as the profile reads it.
            </EmptyState>
          );
        }
        const range = `Bytes ${formatCount(offset)} to ${formatCount(nextOffset ?? size)} of ${formatCount(size)}`;
        return (
          <>
            <TextViewer key={offset} label={label} text={text} firstLine={firstLine} highlightedLine={line} />
            <Pager
              paging={paging}
              next={nextOffset === null ? null : String(nextOffset)}
              labels={['Back', 'Next part']}
            >
              {range}
            </Pager>
            {offset > 0 && !nextOffset && !paging.cursor && <p className="panel-foot">{range}</p>}
          </>
        );
      }}
    </QueryResult>
  );
}

function RecordsView({ id, side, label, view }: ViewProps & { view: View }): ReactNode {
  const Records = view === 'Table' ? RecordTable : RecordTree;
  return (
    <QueryResult query={useApi(`GET /jobs/:id/${side}/records`, { params: { id }, fetchOnce: true })}>
      {({ format, records, truncated, error }) =>
        records.length === 0 ? (
          <EmptyState title="No records to show">
            {error?.message ??
              (format ? 'It contains none.' : 'The profile passes these bytes through without reading them.')}
          </EmptyState>
        ) : (
          <>
            <Records label={label} records={records} />
            <p className="panel-foot prose">
              {truncated ? 'The first ' : ''}
              {formatCountWithNoun(records.length, 'record')}, read as {format}.{' '}
              {error && `Reading stopped: ${error.message}`}
            </p>
          </>
        )
      }
    </QueryResult>
  );
}

interface PayloadProps {
  job: JobView;
  side: 'input' | 'output';
  bytes: number;
  /** The line to highlight. */
  line?: number;
}

export function Payload({ job, side, bytes, line }: PayloadProps): ReactNode {
  const [view, setView] = useState<View>('Text');
  const downloadUrl = formatPath(`GET /jobs/:id/${side}`, { params: { id: job.id } });
  return (
    <Panel
      title={side === 'input' ? 'Input' : 'Output'}
      note={formatBytes(bytes)}
      actions={
        <>
          <SegmentedControl aria-label={`View of the ${side}`} data={[...VIEWS]} value={view} onChange={setView} />
          <ActionIcon component="a" href={downloadUrl} download aria-label={`Download the ${side}`} title="Download">
            <Download size={16} />
          </ActionIcon>
        </>
      }
    >
      {view === 'Text' ? (
        <TextView id={job.id} side={side} label={`Text of the ${side}`} line={line} setView={setView} />
      ) : (
        <RecordsView id={job.id} side={side} label={`Records of the ${side}`} view={view} />
      )}
    </Panel>
  );
}
