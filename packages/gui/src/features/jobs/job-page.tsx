import { Button } from '@mantine/core';
import type { JobView } from '@yardmaster/api';
import type { JobError } from '@yardmaster/protocol';
import type { ReactNode } from 'react';
import { Link, useParams } from 'react-router';
import { SLOW_POLL_INTERVAL_MS, useAction, useOptionalApi } from '../../api/queries.ts';
import { api } from '../../api/request.ts';
import { useHasRole } from '../../api/session.ts';
import { callWithConfirmation } from '../../components/confirmation.tsx';
import { DialogButton, DialogForm } from '../../components/dialog.tsx';
import { JobLink, getJobsUrl, ProfileName, encodePath, withQuery } from '../../components/links.tsx';
import { Columns, DescriptionList, Page, Panel } from '../../components/page.tsx';
import { EmptyState, QueryResult } from '../../components/query-states.tsx';
import { Callout, StatusLabel } from '../../components/status.tsx';
import { RelativeTime, Time } from '../../components/time.tsx';
import { ChainWaits, useChainWaits } from '../waits/waits-page.tsx';
import { NoteField, readActionOptions } from './action-fields.tsx';
import { Attempts, InputDetails, Responses } from './attempts.tsx';
import { BusinessKeys } from './business-keys.tsx';
import { Chain, ChainFailureNotice, useChain } from './chain.tsx';
import { isOpen, formatRunTime } from './job-table.tsx';
import { Payload } from './payload.tsx';
import { Replay } from './replay.tsx';

const ERROR_TITLES: Record<JobError['kind'], string> = {
  data: 'The input is invalid',
  profile: 'The profile has an error',
  target: 'Delivery to a target failed',
  timeout: 'The job timed out',
  system: 'The job could not be run',
};

function Actions({ job }: { job: JobView }): ReactNode {
  const retry = useAction(
    () => callWithConfirmation('Retry', (query) => api.call('POST /jobs/:id/retry', { params: { id: job.id }, query })),
    {
      successMessage: 'The job is queued again.',
    },
  );
  const [chain, waits] = [useChain(job), useChainWaits(job.root)];
  const isChainActive =
    waits.length > 0 || Boolean(chain?.next) || chain?.items.some((other) => other.id !== job.id && isOpen(other));
  return (
    <>
      <DialogButton label="Replay…" title={`Replay job ${job.id}`} width={900} disabled={job.payloadsRemoved}>
        <Replay job={job} />
      </DialogButton>
      {isOpen(job) && (
        <DialogButton label="Cancel" title={`Cancel job ${job.id}?`}>
          <DialogForm
            verb="Cancel the job"
            danger
            action={() => api.call('POST /jobs/:id/cancel', { params: { id: job.id } })}
          >
            It keeps its input and can be retried later. What it has delivered already stays delivered.
          </DialogForm>
        </DialogButton>
      )}
      {isChainActive && (
        <DialogButton label="Cancel chain" title={`Cancel the chain of job ${job.root}?`}>
          <DialogForm
            verb="Cancel the chain"
            danger
            action={() => api.call('POST /jobs/:id/chain/cancel', { params: { id: job.id } })}
          >
            Its unfinished jobs stop, and can be retried later. Its tasks and waits are cancelled permanently.
          </DialogForm>
        </DialogButton>
      )}
      {job.status === 'failed' && !job.resolution && (
        <DialogButton label="Dismiss…" title={`Dismiss the failure of job ${job.id}?`}>
          <DialogForm
            verb="Dismiss the failure"
            action={(fields) =>
              api.call('POST /jobs/:id/dismiss', {
                params: { id: job.id },
                query: { note: readActionOptions(fields).note },
              })
            }
          >
            The job stays failed, and is cleaned up with its input once its retention period has expired.
            <NoteField />
          </DialogForm>
        </DialogButton>
      )}
      {(job.status === 'failed' || job.status === 'cancelled') && !job.payloadsRemoved && (
        <Button variant="filled" loading={retry.isPending} onClick={() => retry.mutate()}>
          Retry
        </Button>
      )}
    </>
  );
}

function JobErrorCallout({ job: { id, profile, status, dueAt }, error }: { job: JobView; error: JobError }): ReactNode {
  const canEdit = useHasRole('admin') && error.kind !== 'target';
  const editorButton = (
    <Button component={Link} to={withQuery(encodePath`/profiles/${profile}`, { job: id })}>
      Try this input in the editor
    </Button>
  );
  return (
    <Callout
      severity={status === 'failed' ? 'error' : 'warning'}
      title={ERROR_TITLES[error.kind]}
      actions={canEdit && editorButton}
    >
      <code>{error.message}</code>
      {dueAt && (
        <div>
          The next attempt is due <RelativeTime value={dueAt} />.
        </div>
      )}
    </Callout>
  );
}

function Job({ job }: { job: JobView }): ReactNode {
  const canViewData = useHasRole('operator');
  const chain = useChain(job);
  const { error, startedAt, endedAt, dueAt, node, parent } = job;
  return (
    <>
      {error && <JobErrorCallout job={job} error={error} />}
      {job.resolution && (
        <Callout severity="neutral" title={`Resolved by ${job.resolution.by}`}>
          <RelativeTime value={job.resolution.at} />
          {job.resolution.note && `: ${job.resolution.note}`}
        </Callout>
      )}
      {job.blocked && (
        <Callout severity="warning" title={job.status === 'waiting' ? 'The job waits' : 'The job cannot start'}>
          {job.blocked}
        </Callout>
      )}
      {!error && chain && <ChainFailureNotice chain={chain.items} />}
      <Panel>
        <DescriptionList
          items={{
            Profile: <ProfileName name={job.profile} />,
            Version: job.version || null,
            Input: job.name,
            Node: node && <Link to={getJobsUrl({ node })}>{node}</Link>,
            'Chained from': parent && <JobLink id={parent} />,
            'Replay of': job.replay && <JobLink id={job.replay.of} />,
            Attempts: job.attempts,
            Accepted: <Time value={job.createdAt} />,
            Started: startedAt && <Time value={startedAt} />,
            Ended: endedAt && <Time value={endedAt} />,
            Duration: formatRunTime(job),
            Variables: job.input.info?.vars && <code>{job.input.info.vars}</code>,
            'Waits until': dueAt && <Time value={dueAt} />,
          }}
        />
      </Panel>
      <ChainWaits root={job.root} />
      <BusinessKeys keys={job.keys} />
      {chain && chain.items.length > 1 && <Chain job={job} chain={chain} />}
      {job.payloadsRemoved ? (
        <Callout severity="neutral">The input and the output have been cleaned up.</Callout>
      ) : canViewData ? (
        <Columns ratios={job.output ? [1, 1] : [1]}>
          <Payload job={job} side="input" bytes={job.input.size} line={error?.line} />
          {job.output && <Payload key={job.attempts} job={job} side="output" bytes={job.output.size} />}
        </Columns>
      ) : (
        <Callout severity="neutral">Inputs, outputs and log lines are shown to operators and admins.</Callout>
      )}
      <Responses responses={job.responses} />
      <Attempts job={job} />
      {job.input.info && <InputDetails info={job.input.info} />}
    </>
  );
}

export function JobPage(): ReactNode {
  const id = useParams().id!;
  const query = useOptionalApi('GET /jobs/:id', {
    params: { id },
    refetchInterval: (job) => (job && isOpen(job) ? 1000 : SLOW_POLL_INTERVAL_MS),
  });
  const job = query.data;
  const canOperate = useHasRole('operator');
  return (
    <Page
      title={`Job ${id}`}
      parent={{ label: 'Jobs', to: '/jobs' }}
      titleSuffix={job && <StatusLabel value={job.status} />}
      actions={job && canOperate && <Actions job={job} />}
    >
      <QueryResult query={query}>
        {(job) =>
          job ? (
            <Job key={id} job={job} />
          ) : (
            <EmptyState title="There is no such job" action={<Link to={getJobsUrl({ q: id })}>Search for {id}</Link>}>
              The id may be mistyped, or the job may be older than its profile’s retention period.
            </EmptyState>
          )
        }
      </QueryResult>
    </Page>
  );
}
