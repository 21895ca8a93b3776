import { isDecimal, parseJson } from '@yardmaster/formats';
import { INLINE_PAYLOAD_BYTES, type Json } from '@yardmaster/protocol';
import { z } from 'zod';
import type { Response } from '../connector.ts';
import { bufferOutput } from '../output.ts';
import { type IncomingResponse, getHeader, readOptionalBody, formatStatus } from './incoming-response.ts';
import { HttpClient } from './client.ts';
import { httpConnection } from './connection.ts';
import { requestShape, requestTemplates } from './options.ts';
import { buildTargetUrl } from './url.ts';

const MAX_REPLY_BYTES = 64 * 1024;

const options = z.strictObject({
  ...requestShape,
  method: z
    .enum(['POST', 'PUT', 'PATCH', 'DELETE', 'GET'])
    .default('POST')
    .describe('The method. `GET` and `DELETE` send no body.'),
  accept: z
    .array(z.int().min(300).max(599))
    .default([])
    .describe('Statuses besides 2xx that count as delivered, such as 409 for "already there".'),
});

export const httpResponse: Response<typeof options> = {
  type: 'http',
  description: 'Sends the output to a web service.',
  options,
  connection: httpConnection,
  templates: requestTemplates,
  listDestinationOptions: () => ['url', 'path'],
  host: (options) => buildTargetUrl(options).host,
  async deliver(options, delivery) {
    const { auth, tls, timeout, hosts, method, accept } = options;
    const { output, signal } = delivery;
    const client = delivery.shared(
      `http ${JSON.stringify([auth, tls, timeout, hosts])}`,
      () => new HttpClient({ auth, tls, timeout, hosts }),
      (idle) => idle.close(),
    );
    const headers: Record<string, string> = { 'idempotency-key': delivery.key, ...delivery.trace };
    let body;
    if (method !== 'GET' && method !== 'DELETE') {
      headers['content-type'] = output.mediaType;
      headers['content-length'] = String(output.size);
      body = output.size <= INLINE_PAYLOAD_BYTES ? await bufferOutput(output) : () => output.chunks();
    }
    const request = {
      method,
      url: buildTargetUrl(options),
      headers,
      privateHeaders: options.headers,
      body,
      accept,
      signal,
    };
    const { response, url } = await client.send(request);
    delivery.confirm();
    const reply = await readReply(response, delivery.isReplyUsed ? timeout : undefined);
    return { note: `${method} ${url.origin}: ${formatStatus(response)}`, reply };
  },
};

/** The status has confirmed the delivery, so a body that is slow or truncated must not cause a second one. */
async function readReply(response: IncomingResponse, timeoutMs: number | undefined): Promise<Json> {
  const { bytes, isComplete } = (await readOptionalBody(response, MAX_REPLY_BYTES, timeoutMs)) ?? {};
  const names = Object.keys(response.headers).filter((name) => name !== 'set-cookie');
  return {
    status: response.statusCode,
    headers: Object.fromEntries(names.map((name) => [name, getHeader(response, name) ?? ''])),
    body: bytes ? parseBody(bytes.toString(), isComplete ? getHeader(response, 'content-type') : undefined) : null,
    ...(!isComplete && { truncated: true }),
  };
}

/** A number that a double cannot hold becomes the text of its digits. */
function parseBody(text: string, contentType = ''): Json {
  if (!/[/+]json\b/i.test(contentType)) return text;
  try {
    const exact = JSON.stringify(parseJson(text), function (this: Record<string, unknown>, key, value: unknown) {
      const original = this[key];
      return isDecimal(original) ? original.toFixed() : value;
    });
    return JSON.parse(exact) as Json;
  } catch {
    return text;
  }
}
