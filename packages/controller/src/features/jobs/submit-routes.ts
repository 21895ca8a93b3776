import { DELAY_HINT, getDelayMs, parseDelay } from '@yardmaster/engine';
import { readSmallBody, streamBody } from '@yardmaster/node';
import {
  canSubmit,
  getPayloadSize,
  parseTraceContext,
  RequestError,
  type InputInfo,
  type Payload,
} from '@yardmaster/protocol';
import { hashIdempotencyKey } from '@yardmaster/store';
import { z } from 'zod';
import { validateProfileName, type Input } from '../../dispatch/intake.ts';
import { createNotFoundError, parseRequestValue } from '../../http/problems.ts';
import type { Call, Caller, Routes } from '../../http/route.ts';
import { resubmitRequest } from '../../transport/forwarding.ts';
import { ConfirmationRequiredError } from './confirmation.ts';
import { requireJob } from './lookup.ts';
import { awaitCompletion, loadJobView } from './views.ts';
import { replayJobs } from './replay-jobs.ts';
import { ReplayFactory } from './replay.ts';

const key = z.string().min(1).max(1000).optional();
const delay = z
  .string()
  .transform(parseDelay)
  .refine((parsed) => parsed !== undefined, DELAY_HINT)
  .optional();

type SubmitCall = Call<unknown, unknown, never>;

function assertMaySubmit(caller: Caller, profile: string): void {
  if (!canSubmit(caller, profile)) throw new RequestError(403, `"${caller.name}" may not send input to "${profile}"`);
}

/** Streams the body into the payload store. The data of an aborted upload is removed. */
async function receivePayload(call: SubmitCall, profile: string, key?: string): Promise<Payload> {
  const { node, store, request, catalog } = call;
  const reauthorize = async (): Promise<void> => assertMaySubmit(await call.reauthorize(), profile);
  const rejection = validateProfileName(catalog(), profile);
  if (rejection) throw rejection;
  if (node.admissionControl.rejection)
    await node.admissionControl.assertAdmissible(key && hashIdempotencyKey(profile, key));
  if ((request.headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw new RequestError(415, 'send the body without Content-Encoding; a profile unpacks gzip and zip itself');
  }
  return (
    readSmallBody(request, reauthorize) ??
    store.payloads.write(node.admissionControl.abortWhenStorageFull(streamBody(request, node.settings, reauthorize)))
  );
}

function setJobHeaders({ response }: SubmitCall, id: string, isRepeated: boolean): void {
  response.set({ Location: `/api/jobs/${id}`, 'Yardmaster-Job': id });
  if (isRepeated) response.set('Idempotent-Replayed', 'true');
}

async function submitJob(call: SubmitCall, input: Input): Promise<string> {
  const { leader, store } = call;
  const { id, repeated } = await leader.submit(input).catch((error: unknown) => {
    // After any other error the job may exist, and then its input must too.
    if (error instanceof RequestError && error.status < 500) store.payloads.discard(input.input);
    throw error;
  });
  setJobHeaders(call, id, repeated);
  return id;
}

function omitUndefined<T extends object>(object: T): T | undefined {
  const entries = Object.entries(object).filter(([, value]) => value !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

export const submitRoutes = {
  async 'POST /profiles/:name/jobs'(call) {
    const {
      caller,
      request,
      response,
      params: { name: profile },
    } = call;
    assertMaySubmit(caller, profile);
    const parseHeader = <T>(name: string, schema: z.ZodType<T>) =>
      parseRequestValue(schema, request.get(name), `the header ${name}`);
    // From the request itself, since a parsed query would lack a key such as `__proto__`.
    const { name, wait: _, ...query } = request.query as Record<string, string>;
    const idempotencyKey = parseHeader('Idempotency-Key', key);
    const info = omitUndefined<InputInfo>({
      name: name || undefined,
      contentType: request.headers['content-type'],
      query: omitUndefined(query),
      params: omitUndefined(Object.fromEntries(new URLSearchParams(request.get('yardmaster-params')))),
      submitter: idempotencyKey && caller.name,
      trace: call.node.settings.traceUrl ? parseTraceContext(request.headers) : undefined,
    });
    const given = { profile, info, key: idempotencyKey };
    const requestedDelay = parseHeader('Yardmaster-Delay', delay);
    // An upload may outlast the handover timeout. It is then forwarded to the next leader.
    call.leader.calls.untrack(response);
    const input = await receivePayload(call, profile, given.key);
    if (call.leader.isResigning) return (await resubmitRequest(call.node, request, response, input)) as never;
    call.leader.calls.track(response);
    const id = await submitJob(call, {
      ...given,
      input,
      delayMs: requestedDelay && getDelayMs(requestedDelay, call.now()),
    });
    if (call.query.wait === undefined || !(await awaitCompletion(call, id, call.query.wait))) return { id };
    assertMaySubmit(await call.reauthorize(), profile);
    response.status(200);
    // The submitter may see the error details of its own input.
    return loadJobView(call, id, true);
  },

  async 'POST /jobs/:id/replay'(call) {
    const requestedAt = call.now();
    const job = await requireJob(call, call.params.id);
    const replays = new ReplayFactory(call, job.profile, call.query);
    const version = await replays.version(job.outcome?.version);
    const given = parseRequestValue(key, call.request.get('Idempotency-Key'), 'the header Idempotency-Key');
    const edited = await receivePayload(call, job.profile);
    const isEdited = getPayloadSize(edited) > 0;
    const input = await replays.createInput(job, isEdited ? edited : undefined);
    const contentType = call.request.headers['content-type'];
    // The original charset does not apply to the replacement input.
    if (isEdited && contentType?.includes('charset')) input.info!.contentType = contentType;
    const { response, force } = call.query;
    const inputs = [{ ...input, key: given && `replay:${job.id}:${given}` }];
    const request = { author: call.caller.actor, response, force, requestedAt };
    const result = (await replayJobs(call.leader, inputs, request))[0]!;
    if (result.status === 'skipped') throw createNotFoundError('job', job.id);
    if (result.status === 'unconfirmed') throw new ConfirmationRequiredError(result.reason);
    const { id } = result;
    setJobHeaders(call, id, result.status === 'repeated');
    const details = [
      isEdited && 'with an edited input',
      version && `on version ${version}`,
      response && `to response ${response}`,
      force && 'forced',
    ];
    await call.audit('job.replay', job.id, [`as job ${id}`, ...details.filter(Boolean)].join(', '));
    return { id };
  },
} satisfies Partial<Routes>;
