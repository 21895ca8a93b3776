import { isStored, type Payload, type Payloads, type StoredPayload } from '@yardmaster/protocol';
import type { ChildInput, Children } from './conversion.ts';
import { createListSpool, readRecords, type RecordSpool } from './record-spool.ts';

const MAX_BUFFERED_CHILDREN = 256;
const MAX_BUFFERED_BYTES = 256 * 1024;

interface SpooledChild extends Omit<ChildInput, 'input'> {
  input: string | StoredPayload;
}

/** Collects the inputs of child jobs: as an array if they are small, otherwise as a stored payload. */
export async function collectChildInputs(
  children: AsyncIterable<ChildInput>,
  payloads: Payloads,
): Promise<Children['inputs']> {
  let buffered: ChildInput[] = [];
  let bytes = 0;
  let spool: RecordSpool | undefined;
  try {
    for await (const child of children) {
      buffered.push(child);
      bytes += isStored(child.input) ? 0 : child.input.length;
      if (buffered.length <= MAX_BUFFERED_CHILDREN && bytes <= MAX_BUFFERED_BYTES) continue;
      await (spool ??= createListSpool('jsonl', payloads)).add(buffered.map(toSpooledChild), false);
      buffered = [];
      bytes = 0;
    }
    if (!spool) return buffered;
    const list = await spool.finishWith(buffered.map(toSpooledChild));
    if (isStored(list)) return list;
    buffered = [];
    for await (const child of readSpooledChildren(list, payloads)) buffered.push(child);
    return buffered;
  } catch (error) {
    await spool?.discard();
    throw error;
  }
}

function toSpooledChild({ input, ...rest }: ChildInput): SpooledChild {
  const bytes = isStored(input) ? input : Buffer.from(input.buffer, input.byteOffset, input.length).toString('base64');
  return { input: bytes, ...rest };
}

async function* readSpooledChildren(list: Payload, payloads: Payloads): AsyncIterable<ChildInput> {
  for await (const batch of readRecords(list, payloads)) {
    for (const { input, ...rest } of batch as SpooledChild[]) {
      yield { input: typeof input === 'string' ? Buffer.from(input, 'base64') : input, ...rest };
    }
  }
}

export async function* readChildren(inputs: Children['inputs'], payloads: Payloads): AsyncIterable<ChildInput> {
  yield* Array.isArray(inputs) ? inputs : readSpooledChildren(inputs, payloads);
}
