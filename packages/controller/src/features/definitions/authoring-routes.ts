import type { Sample } from '@yardmaster/api';
import { MAX_SAMPLE_BYTES } from '@yardmaster/api/contracts';
import { createJsonSchema } from '@yardmaster/engine';
import {
  createLibrary,
  getErrorMessage,
  getKindSpec,
  getPayloadSize,
  RequestError,
  type InputInfo,
} from '@yardmaster/protocol';
import { createNotFoundError, InvalidDefinitionsError } from '../../http/problems.ts';
import type { Call, Routes } from '../../http/route.ts';
import { loadAuditedPayload } from '../jobs/payload-routes.ts';
import { readByteRange } from '../jobs/text-part.ts';
import { validateSource } from './changes.ts';
import { testConnection } from './connection-test.ts';

const editorSchemas: Record<string, Record<string, unknown>> = {};

async function loadSample(
  call: Call<unknown, unknown, never>,
  sampleInput: Sample,
): Promise<{ bytes: Uint8Array; info?: InputInfo }> {
  function checkSize(size: number): void {
    if (size > MAX_SAMPLE_BYTES)
      throw new RequestError(413, 'a sample may have 8 MiB; "yardmaster run" takes any size');
  }
  if ('job' in sampleInput) {
    const { job, payload } = await loadAuditedPayload(call, sampleInput.job, 'input', 'as a sample');
    checkSize(getPayloadSize(payload));
    return { bytes: await readByteRange(call.store.payloads, payload, 0, MAX_SAMPLE_BYTES), info: job.info };
  }
  const bytes = 'text' in sampleInput ? Buffer.from(sampleInput.text) : Buffer.from(sampleInput.base64, 'base64');
  checkSize(bytes.length);
  return { bytes, info: { name: sampleInput.name } };
}

export const authoringRoutes = {
  'GET /authoring/schema': ({ query }) => (editorSchemas[query.kind] ??= createJsonSchema(query.kind)),

  'POST /authoring/check': async (call) => ({
    problems: await validateSource(call, { ...call.body, name: call.body.name || undefined }),
  }),

  async 'POST /authoring/preview'(call) {
    const { bytes, info } = await loadSample(call, call.body.sample);
    const catalog = call.catalog();
    // A preview shows whatever a profile computes, so it gets no secrets.
    const library = {
      ...createLibrary((kind) => (getKindSpec(kind).isSecret ? [] : catalog[`${kind}s`])),
      profiles: call.body.source.includes('call') ? catalog.profiles : undefined,
    };
    return call.authoring.call('previewProfile', call.body.source, bytes, info, library, call.node.settings.files);
  },

  async 'POST /authoring/propose'(call) {
    const { bytes, info } = await loadSample(call, call.body.sample);
    return call.authoring
      .call('proposeProfile', bytes, info?.name, call.body.name || undefined)
      .catch((error: unknown) => {
        // Only an error's text crosses from the thread.
        throw new RequestError(422, getErrorMessage(error));
      });
  },

  async 'POST /connections/:name/test'(call) {
    const {
      params: { name },
      body,
      audit,
    } = call;
    const catalog = call.catalog();
    const source = body.source ?? catalog.connections.get(name);
    if (source === undefined) throw createNotFoundError('connection', name, catalog.connections.keys());
    const problems = await validateSource(call, { kind: 'connection', source });
    if (problems.length > 0)
      throw new InvalidDefinitionsError(problems.map((one) => ({ ...one, definition: `connection/${name}` })));
    await audit('connection.test', name, body.source === undefined ? undefined : 'not saved');
    return testConnection(catalog, name, source);
  },
} satisfies Partial<Routes>;
