import { Button, Progress } from '@mantine/core';
import { useSessionStorage } from '@mantine/hooks';
import type { BulkCount, BulkProgress, BulkRequest, JobFilter } from '@yardmaster/api';
import { type ReactNode, useState } from 'react';
import { SLOW_POLL_INTERVAL_MS, useAction, useAllPages, useLoader } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { formatCount, formatCountWithNoun, formatLocalTime } from '../../components/format.ts';
import { QueryResult } from '../../components/query-states.tsx';
import { Callout, Tags } from '../../components/status.tsx';
import { NoteField, readActionOptions, ReplayFields } from '../jobs/action-fields.tsx';

type Action = BulkRequest['action'];

const SHOW_AFTER_END_MS = 300_000;
const ACTION_LABELS = {
  retry: { verb: 'Retry', doing: 'Retrying', did: 'Retried', statuses: ['failed', 'cancelled'] },
  cancel: { verb: 'Cancel', doing: 'Cancelling', did: 'Cancelled', statuses: ['queued', 'running', 'waiting'] },
  dismiss: { verb: 'Dismiss', doing: 'Dismissing', did: 'Dismissed', statuses: ['failed'] },
  replay: { verb: 'Replay', doing: 'Replaying', did: 'Replayed', statuses: ['succeeded', 'failed', 'cancelled'] },
};

function describeFilter({ from, to, q, status, ...rest }: JobFilter): string[] {
  const criteria = {
    ...rest,
    state: status,
    text: q,
    from: from && formatLocalTime(from),
    until: to && formatLocalTime(to),
  };
  return Object.entries(criteria).flatMap(([key, value]) => (value ? `${key}: ${value}` : []));
}

function formatJobCount({ count, exact }: BulkCount): string {
  return `${exact ? '' : 'at least '}${formatCountWithNoun(count, 'job')}`;
}

function BulkForm({ action, currentFilter }: { action: Action; currentFilter: () => JobFilter }): ReactNode {
  // Freeze the filter, so that a relative time range selects the same jobs for the count and the action.
  const [json] = useState<BulkRequest>(() => ({ action, filter: currentFilter() }));
  const query = useLoader(['bulk', json], (signal) => api.call('POST /bulk/count', { json, signal }), {
    fetchOnce: true,
  });
  const { verb } = ACTION_LABELS[action];
  const criteria = describeFilter(json.filter);
  const kind =
    json.filter.status ?? { retry: 'failed', cancel: 'unfinished', dismiss: 'failed', replay: 'ended' }[action];
  return (
    <QueryResult query={query}>
      {(total) => (
        <DialogForm
          verb={`${verb} ${formatJobCount(total)}`}
          danger={action === 'cancel'}
          disabled={total.count === 0 && total.exact}
          action={(fields) => api.call('POST /bulk', { json: { ...json, ...readActionOptions(fields) } })}
        >
          <span>
            This takes every {kind} job {criteria.length > 0 ? 'that matches the filter' : 'of every profile'}:{' '}
            <strong>{formatJobCount(total)}</strong>.
          </span>
          <span>
            <Tags value={criteria} />
          </span>
          {action === 'replay' && (
            <Callout severity="warning">What these jobs have delivered is delivered a second time.</Callout>
          )}
          {(action === 'retry' || action === 'replay') && json.filter.resolved === 'true' && (
            <Callout severity="warning">
              These failures were dismissed, so their data may have been delivered in another way.
            </Callout>
          )}
          {action === 'replay' && <ReplayFields />}
          {action === 'dismiss' && <NoteField />}
        </DialogForm>
      )}
    </QueryResult>
  );
}

export function BulkButtons({ status, currentFilter }: { status?: string; currentFilter: () => JobFilter }): ReactNode {
  return (['retry', 'replay', 'dismiss', 'cancel'] as const).map((action) => {
    const { verb, statuses } = ACTION_LABELS[action];
    return (
      <DialogButton
        key={action}
        label={`${verb} matching…`}
        title={`${verb} the matching jobs?`}
        disabled={
          (status !== undefined && !statuses.includes(status)) || (action === 'replay' && !currentFilter().profile)
        }
      >
        <BulkForm action={action} currentFilter={currentFilter} />
      </DialogButton>
    );
  });
}

function BulkRun({ run, dismiss }: { run: BulkProgress; dismiss: () => void }): ReactNode {
  const { id, action, state, changed, skipped, total, author, error, filter } = run;
  const stop = useAction(() => api.call('POST /bulk/:id/stop', { params: { id } }));
  const running = state === 'running';
  const { doing, did } = ACTION_LABELS[action];
  const notes = [
    `Started by ${author}.`,
    skipped > 0 &&
      `${formatCount(skipped)} ${action === 'replay' ? 'could not be replayed, or needed no replay' : 'had already changed state'}.`,
    run.unconfirmed && `${formatCount(run.unconfirmed)} of those need a confirmation, which each job’s page asks for.`,
    state === 'stopped' && 'Stopped before its end.',
    error,
  ];
  return (
    <Callout
      severity={running ? 'info' : state === 'failed' ? 'error' : 'success'}
      title={
        running
          ? `${doing}: ${formatCount(changed)} of ${formatJobCount(total)}`
          : `${did} ${formatCountWithNoun(changed, 'job')}`
      }
      actions={running ? <Button onClick={() => stop.mutate()}>Stop</Button> : <Button onClick={dismiss}>Hide</Button>}
    >
      {notes.filter(Boolean).join(' ')} <Tags value={describeFilter(filter)} />
      {running && (
        <Progress mt={6} size="sm" aria-label={doing} value={((changed + skipped) / (total.count || 1)) * 100} />
      )}
    </Callout>
  );
}

/** The bulk actions of all users that are running or ended recently. */
export function BulkRuns(): ReactNode {
  const { data = [] } = useAllPages('GET /bulk', {
    refetchInterval: (runs) => (runs?.some(({ state }) => state === 'running') ? 500 : SLOW_POLL_INTERVAL_MS),
  });
  const [dismissed, setDismissed] = useSessionStorage<string[]>({ key: 'dismissed-bulk', defaultValue: [] });
  return data
    .filter(
      ({ id, endedAt }) =>
        !dismissed.includes(id) && (!endedAt || Date.now() - Date.parse(endedAt) < SHOW_AFTER_END_MS),
    )
    .map((run) => <BulkRun key={run.id} run={run} dismiss={() => setDismissed([...dismissed, run.id])} />);
}
