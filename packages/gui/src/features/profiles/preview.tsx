import type { PreviewOutputView, PreviewView, Sample } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { useLocation, useSearchParams } from 'react-router';
import { useLoader } from '../../api/queries.ts';
import { TextViewer } from '../../data/lines.tsx';
import { getDefaultView, RecordTable, RecordTree } from '../../data/records.tsx';
import type { Draft } from '../definitions/draft.ts';
import { DialogButton } from '../../components/dialog.tsx';
import { Panel } from '../../components/page.tsx';
import { formatCount, formatCountWithNoun, formatBytes } from '../../components/format.ts';
import { Callout, StatusIndicator } from '../../components/status.tsx';
import { EmptyState, ErrorMessage, Loading } from '../../components/query-states.tsx';
import type { InitialProfileDraft } from './new-profile.tsx';
import { describeSample, SampleForm } from './sample.tsx';
import { SourceFields } from './source-fields.tsx';
import './preview.css';
import { api } from '../../api/request.ts';

type OnPick = (expression: string) => void;

interface PreviewTab {
  key: string;
  label: string;
  figure: string;
  content: ReactNode;
  /** Not a pipeline stage: acknowledgements, rejects or logs. */
  isAuxiliary?: boolean;
}

function StageRecords({ records, total, onPick }: { records: unknown[]; total: number; onPick?: OnPick }): ReactNode {
  if (records.length === 0) return <EmptyState title="No record reaches this step" />;
  const Records = getDefaultView(records) === 'Table' ? RecordTable : RecordTree;
  return (
    <>
      <Records label="Records" records={records} onPick={onPick} />
      {total > records.length && (
        <p className="panel-foot">
          The first {records.length} of {formatCountWithNoun(total, 'record')}
        </p>
      )}
    </>
  );
}

function createOutputTab(key: string, { mediaType, size: bytes, text, truncated }: PreviewOutputView): PreviewTab {
  const content = (
    <>
      {text === undefined ? <EmptyState title="This is not text" /> : <TextViewer label="Written text" text={text} />}
      <p className="panel-foot">
        {mediaType}
        {truncated && ', only its start'}. A preview delivers nothing.
      </p>
    </>
  );
  return { key, label: key, figure: formatBytes(bytes), content };
}

function createTabs({ stages, output, rejected, acknowledgements, logs }: PreviewView, onPick: OnPick): PreviewTab[] {
  const tabs = stages.map(({ name, count: total, records }, index) => ({
    key: String(index),
    label: name,
    figure: formatCount(total),
    content: <StageRecords records={records} total={total} onPick={onPick} />,
  }));
  const auxiliaryTabs = acknowledgements.map((acknowledgement, index) =>
    createOutputTab(`acknowledgement ${index + 1}`, acknowledgement),
  );
  if (rejected.count > 0) {
    const content = <StageRecords records={rejected.first} total={rejected.count} />;
    auxiliaryTabs.push({ key: 'rejected', label: 'rejected', figure: formatCount(rejected.count), content });
  }
  if (logs.length > 0) {
    const content = <TextViewer label="Log lines" text={logs.join('\n')} />;
    auxiliaryTabs.push({ key: 'log', label: 'log', figure: formatCount(logs.length), content });
  }
  return [
    ...tabs,
    ...(output ? [createOutputTab('output', output)] : []),
    ...auxiliaryTabs.map((tab) => ({ ...tab, isAuxiliary: true })),
  ];
}

function Result({ preview, onPick }: { preview: PreviewView; onPick: OnPick }): ReactNode {
  const [selectedKey, setSelectedKey] = useState<string>();
  const tabs = createTabs(preview, onPick);
  const lastNonEmptyIndex = preview.stages.findLastIndex(({ records }) => records.length > 0);
  const activeTab = tabs.find(({ key }) => key === selectedKey) ?? tabs[Math.max(lastNonEmptyIndex, 0)];
  return (
    <>
      {preview.error && (
        <Callout severity="error" title="With this sample the job would fail">
          <code>{preview.error.message}</code>
        </Callout>
      )}
      <SourceFields records={preview.stages[0]?.records ?? []} onPick={onPick} />
      <div className="stage-tabs" role="group" aria-label="Show the records after">
        {tabs.map(({ key, label, figure, isAuxiliary }) => (
          <button
            key={key}
            type="button"
            aria-pressed={key === activeTab?.key}
            data-auxiliary={isAuxiliary}
            onClick={() => setSelectedKey(key)}
          >
            {label} <span>{figure}</span>
          </button>
        ))}
      </div>
      {activeTab?.content}
    </>
  );
}

export function Preview({ draft, onPick }: { draft: Draft; onPick: OnPick }): ReactNode {
  const job = useSearchParams()[0].get('job');
  const initialSample = (useLocation().state as InitialProfileDraft | null)?.sample;
  // `sampleVersion` replaces the sample in the query key, since a sample may be megabytes.
  const [{ sample, sampleVersion }, setSample] = useState({ sample: job ? { job } : initialSample, sampleVersion: 0 });

  const query = useLoader(
    ['preview', draft.debouncedSource, sampleVersion],
    (signal) =>
      api.call('POST /authoring/preview', { json: { source: draft.debouncedSource, sample: sample! }, signal }),
    { fetchOnce: true, enabled: sample !== undefined },
  );
  // Source is often invalid during typing, so the last valid result stays visible.
  const [last, setLast] = useState<PreviewView>();
  const invalid = Boolean(query.data?.problems.length);
  if (query.data && !invalid && query.data !== last) setLast(query.data);

  function choose(chosen: Sample): void {
    setSample({ sample: chosen, sampleVersion: sampleVersion + 1 });
    setLast(undefined);
  }

  const chooser = (
    <DialogButton label={sample ? 'Change the sample' : 'Choose a sample'} title="Sample for the preview" width={560}>
      <SampleForm profile={draft.name} onPick={choose} />
    </DialogButton>
  );
  return (
    <Panel
      title="Preview"
      className="editor-panel"
      note={
        invalid ? (
          <StatusIndicator severity="warning">waits for valid source</StatusIndicator>
        ) : (
          sample && `of ${describeSample(sample)}`
        )
      }
      actions={chooser}
    >
      <ErrorMessage error={query.error} />
      {last && <Result preview={last} onPick={onPick} />}
      {!last && query.isFetching && <Loading />}
      {!sample && (
        <EmptyState title="Preview each step as you type">
          Choose a sample: paste it, upload it, or take a past job’s input. Nothing is delivered.
        </EmptyState>
      )}
    </Panel>
  );
}
