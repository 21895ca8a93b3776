import type { ServerResponse } from 'node:http';
import { encodeHeaderValue } from '@yardmaster/connectors';
import { decodeProgress } from '@yardmaster/engine';
import { sendProblem, sendWhileAuthorized, type Node } from '@yardmaster/node';
import { isStored, getPayloadSize, type JobError, type CustomReply } from '@yardmaster/protocol';
import type { ConversionOutcome } from '../listener-host.ts';

export function sendAccepted(response: ServerResponse, id: string): void {
  response.writeHead(202, { 'content-type': 'application/json', 'yardmaster-job': id }).end(`{"id":"${id}"}`);
}

/**
 * The reply depends only on the stored conversion, not on the deliveries. `reauthorize` throws if the token is now
 * invalid.
 */
export async function sendResult(
  response: ServerResponse,
  { store, keyring }: Pick<Node, 'store' | 'keyring'>,
  id: string,
  result: ConversionOutcome,
  mediaType: string,
  reauthorize: () => Promise<unknown>,
): Promise<void> {
  await reauthorize();
  const progress = result.checkpoint && decodeProgress(result.checkpoint);
  const output = progress ? progress.converted.output : result.output;
  if (result.detail?.duplicateOf) response.setHeader('yardmaster-duplicate-of', result.detail.duplicateOf);
  if (!output)
    return void (result.error && result.status !== 'retry'
      ? sendFailure(response, id, result.error)
      : sendAccepted(response, id));

  const storedReply = (progress ?? result).detail?.reply;
  const custom =
    storedReply && 'sealed' in storedReply
      ? (JSON.parse(keyring.decrypt('reply', storedReply.sealed)) as CustomReply)
      : storedReply;
  const status = custom?.status ?? 200;
  const hasBody = status !== 204 && status !== 304;
  const body = !hasBody ? new Uint8Array() : custom?.body === undefined ? output : Buffer.from(custom.body, 'base64');
  const headers: Record<string, string | number> = { 'content-type': mediaType, 'x-content-type-options': 'nosniff' };
  if (custom) for (const [name, value] of Object.entries(custom.headers)) headers[name] = encodeHeaderValue(value);
  if (hasBody) headers['content-length'] = getPayloadSize(body);
  headers['yardmaster-job'] = id;
  response.writeHead(status, headers);
  return isStored(body)
    ? sendWhileAuthorized(store.payloads.read(body), response, reauthorize)
    : void response.end(body);
}

/** Only the message of a data error is disclosed to the caller. */
function sendFailure(response: ServerResponse, id: string, { kind, message }: JobError): void {
  response.setHeader('yardmaster-job', id);
  if (kind === 'data') return sendProblem(response, 400, message, { job: id });
  sendProblem(
    response,
    kind === 'timeout' ? 504 : 500,
    `the job ${id} failed; its page in the Control Center gives the cause`,
    { job: id },
  );
}
