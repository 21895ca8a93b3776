// Plans the responses `task`, `wait` and `message`.
import { DataError, parseJson, stringifyJson } from '@yardmaster/formats';
import { MAX_KEY_LENGTH, getPayloadSize, MAX_WAIT_DATA_BYTES, type Payload, type Payloads } from '@yardmaster/protocol';
import { decodeText } from '../authoring/plain-values.ts';
import type { WaitResponseSpec } from '../definitions/wait-options.ts';
import type { ChildInput, Converted, JobContext } from './conversion.ts';
import { readRecords } from './record-spool.ts';

const MAX_TITLE_LENGTH = 300;
const MAX_DESCRIPTION_LENGTH = 10_000;

function assertWaitDataSize(bytes: number): void {
  if (bytes > MAX_WAIT_DATA_BYTES)
    throw new DataError(
      'a task, a wait or a message keeps at most 1 MB of output; map it down to what is needed, or use "each: true"',
    );
}

async function readPayload(payload: Payload, payloads: Payloads): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of payloads.read(payload)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Reads a job's output as one value: its records or, if the bytes passed through, their parsed JSON or text. */
export async function readOutputValue(
  { output, mediaType, records, single }: Converted,
  payloads: Payloads,
): Promise<unknown> {
  assertWaitDataSize(getPayloadSize(records ?? output));
  if (records) {
    const values: unknown[] = [];
    for await (const batch of readRecords(records, payloads)) for (const record of batch) values.push(record);
    return single && values.length === 1 ? values[0] : values;
  }
  const text = decodeText(await readPayload(output, payloads), mediaType);
  if (text === undefined)
    throw new DataError('a task, a wait or a message needs records or text; give the profile a "read" format');
  try {
    // Text such as 4711 or true stays a string, unless the media type is JSON.
    return /^\s*[[{]/.test(text) || mediaType.includes('json') ? parseJson(text) : text;
  } catch {
    return text;
  }
}

function validateName(option: string, name: string): string {
  if (name.trim() === '') throw new DataError(`the ${option} is empty`);
  if (name.length > MAX_KEY_LENGTH) throw new DataError(`the ${option} is longer than ${MAX_KEY_LENGTH} characters`);
  return name;
}

/** Returns `undefined` for a blank `name`, which assigns the task to its role. */
function parseAssignee(name: string | undefined): string | undefined {
  if (name !== undefined && /[\p{Cc}\p{Cs}]/u.test(name)) throw new DataError('the assignee holds a control character');
  return name?.trim() ? validateName('assignee', name.trim()) : undefined;
}

function createWaitCondition(options: WaitResponseSpec): Pick<ChildInput, 'wait' | 'message'> {
  if (options.type === 'message') return { message: { key: validateName('key', options.key), keepMs: options.keep } };
  if (options.type === 'wait') {
    const { key, timeout, onTimeout } = options;
    return { wait: { kind: 'message', key: validateName('key', key), dueMs: timeout, onTimeout } };
  }
  const { title, description, form, assignee, role, due, escalate } = options;
  return {
    wait: {
      kind: 'task',
      title: title.slice(0, MAX_TITLE_LENGTH),
      description: description?.slice(0, MAX_DESCRIPTION_LENGTH),
      form,
      assignee: parseAssignee(assignee),
      role,
      dueMs: due,
      escalate: escalate && { ...escalate, assignee: parseAssignee(escalate.assignee) },
    },
  };
}

/** The templates in `options` must be rendered already. */
export function createWaitChild(options: WaitResponseSpec, value: unknown, info: JobContext['info']): ChildInput {
  const input = Buffer.from(stringifyJson(value));
  assertWaitDataSize(input.length);
  // The JSON round trip removes `undefined` properties, so every serialization of the child has the same keys.
  return {
    input,
    info,
    ...(JSON.parse(JSON.stringify(createWaitCondition(options))) as ReturnType<typeof createWaitCondition>),
  };
}
