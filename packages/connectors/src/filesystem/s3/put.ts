import type { HeadObjectOutput } from '@aws-sdk/client-s3';
import type { Delivered, Delivery } from '../../connector.ts';
import { ignoreErrorCodes } from '../file-system.ts';
import { createConflictError, streamOutput, getStagingRecord, publishWithUniqueName } from '../unique-name.ts';
import { assertNoLoop } from '../loop-guard.ts';
import { getTargetPath } from '../names.ts';
import type { UploadOptions } from '../options.ts';
import { splitIntoBlocks } from '../concurrent-transfer.ts';
import { bufferOutput } from '../../output.ts';
import {
  CONFLICT,
  FORBIDDEN,
  toObjectKey,
  NOT_FOUND,
  PRECONDITION_FAILED,
  type Bucket,
  type Condition,
} from './bucket.ts';
import { uploadMultipart, PART_BYTES, getPartBytes, sendPart } from './multipart.ts';
import { addChecksum } from './checksum.ts';

const KEY_METADATA = 'yardmaster-key';
/** After this many conflicts the writes are concurrent, with no order to preserve, so the condition is dropped. */
const MAX_CONDITIONAL_OVERWRITES = 3;

interface PutOptions extends UploadOptions {
  endpoint?: string | undefined;
  conditionalWrites?: boolean | undefined;
}

/** Stages the object's name, then stores it with `delivery.key` as metadata, by which a retry recognizes it. */
export async function putObject(bucket: Bucket, options: PutOptions, delivery: Delivery): Promise<Delivered> {
  const { address } = bucket;
  const { output, signal } = delivery;
  const isConditional = options.conditionalWrites !== false;
  const trustsConditions = options.conditionalWrites ?? options.endpoint === undefined;
  const attributes = { ContentType: output.mediaType, Metadata: { [KEY_METADATA]: delivery.key } };
  const isOwnObject = (head: HeadObjectOutput | null | undefined): boolean =>
    head?.Metadata?.[KEY_METADATA] === delivery.key;

  /** Resolves `null` for 403, which an account that may not read, or may not list a missing key, gets. */
  const readHead = (key: string): Promise<HeadObjectOutput | null | undefined> =>
    bucket.head(key).catch((error: unknown) => ignoreErrorCodes(FORBIDDEN)(error) ?? null);

  async function store(key: string, condition: Condition): Promise<true> {
    signal.throwIfAborted();
    if (output.size <= PART_BYTES) {
      const body = addChecksum(await bufferOutput(output));
      await bucket.request(key, (s3, location) => s3.putObject({ ...location, ...attributes, ...body, ...condition }));
    } else {
      const parts = splitIntoBlocks(streamOutput(delivery), getPartBytes(output.size));
      // The parts take time, and only the last request publishes them.
      const beforeCompletion = (): Promise<void> => delivery.assertOwnership();
      await uploadMultipart(bucket, key, { attributes, parts, send: sendPart, condition, beforeCompletion });
    }
    return true;
  }

  /** Unless `trustsConditions` applies, a request whose `condition` is unsupported is repeated without it. */
  function storeIf(key: string, condition: Condition): Promise<true> {
    if (!isConditional) return store(key, {});
    const canFallBack = !trustsConditions || condition.IfMatch !== undefined;
    return canFallBack ? bucket.tryCondition('put', condition, (used) => store(key, used)) : store(key, condition);
  }

  async function create(key: string): Promise<boolean> {
    // The HEAD request also avoids a large upload that would be rejected.
    const existing = !trustsConditions || output.size > PART_BYTES ? await readHead(key) : undefined;
    if (existing) return isOwnObject(existing);
    return (
      (await storeIf(key, { IfNoneMatch: '*' }).catch(ignoreErrorCodes(PRECONDITION_FAILED))) ??
      isOwnObject(await readHead(key))
    );
  }

  /**
   * Replaces only the version that was there before the cluster confirmed that this worker holds the job.
   * So the request of a worker that has lost its job fails once a successor has written.
   */
  async function overwrite(target: string): Promise<string> {
    for (let conflictCount = 0; ; conflictCount++) {
      const isGuarded = isConditional && conflictCount < MAX_CONDITIONAL_OVERWRITES;
      const existing = isGuarded ? await readHead(target) : null;
      if (isOwnObject(existing)) return target;
      const publish = async (): Promise<boolean> => {
        if (existing === null) return store(target, {});
        const storing = storeIf(target, existing ? { IfMatch: existing.ETag } : { IfNoneMatch: '*' });
        return (await storing.catch(ignoreErrorCodes(PRECONDITION_FAILED, CONFLICT, NOT_FOUND))) ?? false;
      };
      if (await publishWithUniqueName({ address, target }, 'overwrite', delivery, publish)) return target;
    }
  }

  const stagedKey = getStagingRecord(address, delivery)?.target;
  if (stagedKey !== undefined && isOwnObject(await readHead(stagedKey))) return { note: address + stagedKey };
  const target = toObjectKey(getTargetPath(options, delivery.fileName));
  await assertNoLoop(bucket, target, delivery.getUpstreamAgents());
  const key = await (options.conflict === 'overwrite'
    ? overwrite(target)
    : publishWithUniqueName({ address, target }, options.conflict, delivery, create));
  if (key === undefined) throw createConflictError(address + target);
  return { note: address + key };
}
