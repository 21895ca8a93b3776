import { FileInput } from '@mantine/core';
import type { JobView } from '@yardmaster/api';
import { type ReactNode, useMemo, useState } from 'react';
import { useNavigate } from 'react-router';
import { useLoader } from '../../api/queries.ts';
import { getIdempotencyKey, api } from '../../api/request.ts';
import { callWithConfirmation } from '../../components/confirmation.tsx';
import { DialogForm } from '../../components/dialog.tsx';
import { decodeUtf8 } from '../../components/files.ts';
import { formatCountWithNoun } from '../../components/format.ts';
import { encodePath } from '../../components/links.tsx';
import { QueryResult } from '../../components/query-states.tsx';
import { Callout } from '../../components/status.tsx';
import { Editor } from '../../editor/editor.tsx';
import { readActionOptions, ReplayFields } from './action-fields.tsx';

const MAX_EDITABLE_BYTES = 2_000_000;
const BOM = '\uFEFF';

/** Null unless it is UTF-8: other bytes would not survive the editor. */
async function loadEditableInput({ id, input }: JobView, signal: AbortSignal): Promise<string | null> {
  if (input.size > MAX_EDITABLE_BYTES) return null;
  const response = await api.open('GET /jobs/:id/input', { params: { id }, signal });
  return decodeUtf8(await response.arrayBuffer());
}

function ReplayForm({ job, original }: { job: JobView; original: string | null }): ReactNode {
  const navigate = useNavigate();
  const [edited, setEdited] = useState<string>();
  const [file, setFile] = useState<File | null>(null);
  const bom = original?.startsWith(BOM) ? BOM : '';
  const { line, message = '' } = job.error ?? {};
  const submission = useMemo(
    () => ({ body: file ?? (edited === undefined ? undefined : new Blob([bom, edited])) }),
    [file, edited, bom],
  );
  const deliveredCount = job.responses.filter(({ status }) => status === 'delivered').length;

  async function replay(fields: FormData): Promise<void> {
    const { body } = submission;
    const { version, response } = readActionOptions(fields);
    const key = `${getIdempotencyKey(submission)}:${version}:${response}`;
    const headers = { 'Content-Type': 'application/octet-stream', 'Idempotency-Key': key };
    const { id } = await callWithConfirmation('Replay', ({ force }) =>
      api.call('POST /jobs/:id/replay', { params: { id: job.id }, query: { version, response, force }, body, headers }),
    );
    await navigate(encodePath`/jobs/${id}`);
  }

  return (
    // An empty body would replay the original.
    <DialogForm verb="Replay as a new job" action={replay} disabled={file ? file.size === 0 : edited === ''}>
      <span>
        A new job of <strong>{job.profile}</strong> gets this input, and delivers its responses anew. A replay to all
        responses resolves this job’s failure, if it has one.
      </span>
      {deliveredCount > 0 && (
        <Callout severity="warning">
          This job has already delivered {formatCountWithNoun(deliveredCount, 'response')}. A replay delivers the data a
          second time.
        </Callout>
      )}
      {original === null && (
        <Callout severity="neutral">
          Only UTF-8 text of up to 2 MB can be edited here. Replay it unchanged, or upload a corrected file.
        </Callout>
      )}
      {original !== null && !file && (
        <div className="panel" style={{ height: '45vh' }}>
          <Editor
            label="Input to replay"
            language="plaintext"
            value={edited ?? original.slice(bom.length)}
            onChange={setEdited}
            problems={line && edited === undefined ? [{ line, column: 1, message }] : []}
            startLine={line}
          />
        </div>
      )}
      <FileInput label="Or upload another input" placeholder="Choose a file" value={file} onChange={setFile} />
      <ReplayFields />
    </DialogForm>
  );
}

export function Replay({ job }: { job: JobView }): ReactNode {
  const query = useLoader(['replay', job.id], (signal) => loadEditableInput(job, signal), { fetchOnce: true });
  return <QueryResult query={query}>{(original) => <ReplayForm job={job} original={original} />}</QueryResult>;
}
