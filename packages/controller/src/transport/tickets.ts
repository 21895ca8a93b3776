import type { IncomingMessage, ServerResponse } from 'node:http';
import { sendWhileAuthorized, streamBody, type Node } from '@yardmaster/node';
import { RequestError, type PayloadTicket, type Principal, type StoredPayload } from '@yardmaster/protocol';

export const PAYLOADS_PATH = '/api/payloads';

const TICKET_TTL_MS = 3_600_000;

type TicketPurpose = 'upload' | 'download';

export function createTicket(
  { keyring, membership }: Node,
  purpose: TicketPurpose,
  payload: StoredPayload,
): PayloadTicket {
  return keyring.encrypt(purpose, JSON.stringify([payload, membership.now() + TICKET_TTL_MS]));
}

/** Rejects a ticket that was issued up to `restoredAt`, since a backup holds no upload that was not yet a job. */
export function redeemTicket(
  { keyring, membership }: Node,
  purpose: TicketPurpose,
  ticket: PayloadTicket,
  restoredAt = 0,
): StoredPayload {
  let contents: [StoredPayload, number] | undefined;
  try {
    contents = JSON.parse(keyring.decrypt(purpose, ticket, membership.now() - TICKET_TTL_MS)) as [
      StoredPayload,
      number,
    ];
  } catch {
    // Rejected below, like an expired cookie.
  }
  if (!contents || contents[1] < membership.now())
    throw new RequestError(400, 'the ticket for this payload is not valid, or has expired');
  if (contents[1] - TICKET_TTL_MS <= restoredAt)
    throw new RequestError(410, 'the upload was lost when the cluster was restored from a backup; submit it again');
  return contents[0];
}

/** Uploads or downloads a payload that is too large for the client's WebSocket. */
export async function transferPayload(
  node: Node,
  authenticate: () => Promise<Principal>,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if ((await authenticate()).role === 'viewer') throw new RequestError(403, 'a viewer may not send or see payloads');
  if (request.method === 'POST' && request.url === PAYLOADS_PATH) {
    const payload = await node.store.payloads.write(
      node.admissionControl.abortWhenStorageFull(streamBody(request, node.settings, authenticate)),
    );
    if (payload instanceof Uint8Array) throw new RequestError(400, 'a payload this small travels with its submission');
    // Expires the upload in case the client exits before submitting it.
    await node.store.payloads.expire(payload, 2 * TICKET_TTL_MS);
    return void response.writeHead(201, { 'content-type': 'text/plain' }).end(createTicket(node, 'upload', payload));
  }
  if (request.method !== 'GET') throw new RequestError(405, 'a payload is sent with POST and fetched with GET');
  const payload = redeemTicket(node, 'download', request.url!.slice(PAYLOADS_PATH.length + 1));
  response.writeHead(200, {
    'content-type': 'application/octet-stream',
    'content-length': payload.size,
    'x-content-type-options': 'nosniff',
  });
  await sendWhileAuthorized(node.store.payloads.read(payload), response, authenticate);
}
