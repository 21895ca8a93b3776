import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { RequestError, getPayloadSize, type InputInfo, type Payload } from '@yardmaster/protocol';
import type { Store } from '@yardmaster/store';

/**
 * For a submission whose idempotency key already has the job `firstJobId`. Rejects with status 409 if another caller made
 * that job from other input: answering with it would drop this input, and reveal the other caller's result.
 */
export async function assertSameSubmission(
  { jobs, payloads }: Pick<Store, 'jobs' | 'payloads'>,
  firstJobId: string,
  { input, info }: { input: Payload; info?: InputInfo | undefined },
): Promise<void> {
  if (info?.submitter === undefined) return;
  const first = await jobs.find(firstJobId);
  if (first?.info?.submitter === undefined || first.info.submitter === info.submitter) return;

  async function hashPayload(payload: Payload): Promise<string> {
    const hash = createHash('sha256');
    for await (const chunk of payloads.read(payload)) hash.update(chunk);
    return hash.digest('hex');
  }
  // The same request under another name is a caller whose token has been rotated.
  const isSame =
    !first.payloadsPurged &&
    isDeepStrictEqual([first.info.params, first.info.query], [info.params, info.query]) &&
    getPayloadSize(first.input) === getPayloadSize(input) &&
    (await hashPayload(first.input)) === (await hashPayload(input));
  if (!isSame)
    throw new RequestError(409, 'another caller has used this idempotency key for other input; use a random key');
}
