import { Button, FileInput, NativeSelect, Stack, Textarea } from '@mantine/core';
import type { SubmitResponse } from '@yardmaster/api';
import { type ReactNode, useMemo, useState } from 'react';
import { FAST_POLL_INTERVAL_MS, useAction, useAllPages, useApi } from '../../api/queries.ts';
import { getIdempotencyKey, api } from '../../api/request.ts';
import { useHasRole, useSession } from '../../api/session.ts';
import { useFilters } from '../../components/filters.tsx';
import { formatBytes } from '../../components/format.ts';
import { JobLink } from '../../components/links.tsx';
import { Columns, Page, Panel } from '../../components/page.tsx';
import { EmptyState, ErrorMessage } from '../../components/query-states.tsx';
import { StatusLabel } from '../../components/status.tsx';
import { Table } from '../../components/table.tsx';
import { isOpen } from '../jobs/job-table.tsx';

interface Sent extends SubmitResponse {
  profile: string;
  name?: string;
  bytes: number;
}

function Outcome({ id }: SubmitResponse): ReactNode {
  const job = useApi('GET /jobs/:id', {
    params: { id },
    refetchInterval: (job) => (!job || isOpen(job)) && FAST_POLL_INTERVAL_MS,
  }).data;
  return job && <StatusLabel value={job.status} />;
}

function Receipts({ sent }: { sent: Sent[] }): ReactNode {
  const canViewJobs = useHasRole('viewer');
  return (
    <Panel title="Accepted">
      <Table
        label="Accepted inputs"
        rows={sent}
        rowKey={({ id }) => id}
        empty={
          <EmptyState title="Nothing sent yet">Each input shows here with its job once it is safely stored.</EmptyState>
        }
        columns={[
          { title: 'Job', cell: ({ id }) => (canViewJobs ? <JobLink id={id} /> : <code>{id}</code>) },
          { title: 'State', cell: ({ id }) => <Outcome id={id} /> },
          { title: 'Profile', cell: ({ profile }) => profile },
          { title: 'Input', layout: 'fill', cell: ({ name }) => name ?? 'pasted text' },
          { title: 'Size', layout: 'end', cell: ({ bytes }) => formatBytes(bytes) },
        ]}
      />
    </Panel>
  );
}

export function SendPage(): ReactNode {
  const session = useSession();
  const all = useAllPages('GET /profiles', { enabled: useHasRole('operator') }).data;
  const names = all?.map(({ name }) => name) ?? session.profiles;
  const [filters, change] = useFilters(['profile']);
  // No default if there are several profiles, since a submission causes real deliveries.
  const profile = names.find((name) => name === filters.profile || names.length === 1) ?? '';
  const [files, setFiles] = useState<File[]>([]);
  const [text, setText] = useState('');
  const pasted = useMemo(() => new Blob([text]), [text]);
  const [sent, setSent] = useState<Sent[]>([]);

  async function submit(body: Blob, name?: string): Promise<void> {
    // The browser's guess at a file's type is often wrong, as for CSV on Windows.
    const headers = {
      'Content-Type': name ? 'application/octet-stream' : 'text/plain; charset=utf-8',
      'Idempotency-Key': getIdempotencyKey(body),
    };
    const { id } = await api.call('POST /profiles/:name/jobs', {
      params: { name: profile },
      query: { name },
      body,
      headers,
    });
    setSent((before) => [{ id, profile, name, bytes: body.size }, ...before]);
  }

  const sending = useAction(
    async () => {
      // Remove each file once it is accepted, so that a retry sends only the remaining ones.
      for (const file of files) {
        await submit(file, file.name);
        setFiles((remaining) => remaining.filter((other) => other !== file));
      }
      if (text) await submit(pasted);
      setText('');
    },
    { hasInlineError: true },
  );

  return (
    <Page
      title="Send input"
      titleSuffix={<span className="muted">Each input becomes a real job, and its responses are delivered.</span>}
    >
      <Columns>
        <Panel>
          <form
            onSubmit={(event) => {
              event.preventDefault();
              sending.mutate();
            }}
          >
            <Stack p={14} gap="sm">
              <NativeSelect
                label="Profile"
                required
                data={[{ value: '', label: 'Choose one' }, ...names.map((name) => ({ value: name, label: name }))]}
                value={profile}
                onChange={({ target }) => change({ profile: target.value })}
              />
              <FileInput label="Files" placeholder="Choose one or more" multiple value={files} onChange={setFiles} />
              <Textarea
                label="Or paste the input"
                rows={10}
                classNames={{ input: 'mono' }}
                spellCheck={false}
                value={text}
                onChange={({ target }) => setText(target.value)}
              />
              <ErrorMessage error={sending.error} />
              <Button
                type="submit"
                variant="filled"
                ml="auto"
                disabled={files.length === 0 && !text}
                loading={sending.isPending}
              >
                Send
              </Button>
            </Stack>
          </form>
        </Panel>
        <Receipts sent={sent} />
      </Columns>
    </Page>
  );
}
