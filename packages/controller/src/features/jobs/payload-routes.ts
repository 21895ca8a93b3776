import { loadProfile, parseCharset } from '@yardmaster/engine';
import { sendWhileAuthorized } from '@yardmaster/node';
import { getPayloadSize, type Payload } from '@yardmaster/protocol';
import type { StoredJob } from '@yardmaster/store';
import { expandRoutes, type Call, type Routes } from '../../http/route.ts';
import { requireJob, requirePayload } from './lookup.ts';
import { readByteRange, readTextPart } from './text-part.ts';

/** A workbook can only be read whole. */
const MAX_RECORD_PREVIEW_BYTES = 8 * 1024 * 1024;

type Side = 'input' | 'output';

/** Returns a job's payload after writing the access to the audit log. */
export async function loadAuditedPayload(
  call: Call<unknown, unknown, never>,
  id: string,
  side: Side,
  accessMode: string,
): Promise<{ job: StoredJob; payload: Payload }> {
  const job = await requireJob(call, id);
  const payload = requirePayload(job, side);
  await call.audit('payload.view', job.id, `${side}, ${accessMode}`);
  return { job, payload };
}

/** The profile as it was when the job ran, or as it is for a job that has not run. */
async function loadJobSpec({ store, catalog }: Call<unknown, unknown, never>, { profile, outcome }: StoredJob) {
  const current = catalog().profiles.get(profile);
  const version = outcome?.version ?? current?.version;
  if (version === undefined || version === current?.version) return current?.spec;
  const saved = await store.definitions.findVersion('profile', profile, version);
  return saved && loadProfile(profile, version, saved.source, true).spec;
}

function getCharset({ info }: StoredJob, side: Side): string | undefined {
  return side === 'input' ? parseCharset(info?.contentType) : undefined;
}

export const payloadRoutes = {
  ...expandRoutes(['input', 'output'], (side) => ({
    async 'GET /jobs/:id/{side}'(call) {
      const { job, payload } = await loadAuditedPayload(call, call.params.id, side, 'whole');
      call.response.attachment((side === 'input' && job.info?.name) || `${job.id}-${side}`).set({
        // Prevents a browser from rendering the payload as a page.
        'Content-Type': 'application/octet-stream',
        'Content-Security-Policy': "default-src 'none'; sandbox",
        'Content-Length': String(getPayloadSize(payload)),
      });
      await sendWhileAuthorized(call.store.payloads.read(payload), call.response, call.reauthorize);
    },

    async 'GET /jobs/:id/{side}/text'(call) {
      const { job, payload } = await loadAuditedPayload(call, call.params.id, side, 'text');
      const spec = await loadJobSpec(call, job);
      const encoding = (side === 'input' ? spec?.read : (spec?.write ?? spec?.read))?.encoding;
      return readTextPart(
        call.store.payloads,
        payload,
        typeof encoding === 'string' ? encoding : getCharset(job, side),
        call.query,
      );
    },

    async 'GET /jobs/:id/{side}/records'(call) {
      const { job, payload } = await loadAuditedPayload(call, call.params.id, side, 'records');
      const bytes = await readByteRange(call.store.payloads, payload, 0, MAX_RECORD_PREVIEW_BYTES);
      const whole = bytes.length === getPayloadSize(payload);
      return call.authoring.call(
        'peekRecords',
        await loadJobSpec(call, job),
        { side, bytes, whole, info: side === 'input' ? job.info : { name: side } },
        call.node.settings.files,
      );
    },
  })),
} satisfies Partial<Routes>;
