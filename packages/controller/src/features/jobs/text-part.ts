import type { PayloadText } from '@yardmaster/api';
import { loadIconv } from '@yardmaster/engine';
import { isStored, getPayloadSize, type Payload, type Payloads } from '@yardmaster/protocol';

const PART_BYTES = 64 * 1024;
const LINES_BEFORE = 20;

/** Reads at most `length` bytes from `offset`. Earlier bytes are streamed and discarded. */
export async function readByteRange(
  payloads: Payloads,
  payload: Payload,
  offset: number,
  length: number,
): Promise<Buffer> {
  const parts: Uint8Array[] = [];
  let consumedBytes = 0;
  for await (const chunk of payloads.read(payload)) {
    if (consumedBytes + chunk.length > offset)
      parts.push(chunk.subarray(Math.max(0, offset - consumedBytes), offset + length - consumedBytes));
    if ((consumedBytes += chunk.length) >= offset + length) break;
  }
  return Buffer.concat(parts);
}

/** Finds the start of a line shortly before `targetLine`, such that both fit in one part. */
async function findContextStart(
  payloads: Payloads,
  payload: Payload,
  targetLine: number,
  lineFeed: Buffer,
): Promise<{ offset: number; line: number }> {
  const starts = Array.from({ length: LINES_BEFORE + 1 }, () => 0);
  let [line, consumedBytes] = [1, 0];
  let rest: Uint8Array = new Uint8Array();
  const needle = lineFeed.length === 1 ? lineFeed[0]! : lineFeed;
  for await (const chunk of payloads.read(payload)) {
    const bytes = Buffer.concat([rest, chunk]);
    for (let index = bytes.indexOf(needle); index >= 0 && line < targetLine; index = bytes.indexOf(needle, index + 1)) {
      if (index % lineFeed.length === 0) starts[++line % starts.length] = consumedBytes + index + lineFeed.length;
    }
    if (line === targetLine) break;
    rest = bytes.subarray(bytes.length - (bytes.length % lineFeed.length));
    consumedBytes += bytes.length - rest.length;
  }
  const getLineOffset = (number: number) => starts[number % starts.length]!;
  let first = Math.max(1, line - LINES_BEFORE);
  while (getLineOffset(line) - getLineOffset(first) > PART_BYTES / 2) first++;
  return { offset: getLineOffset(first), line: first };
}

/** Returns the end offset of a part: a line boundary if possible, otherwise a character boundary. */
function findPartEnd(bytes: Buffer, lineFeed: Buffer, encoding: string): number {
  const index = bytes.lastIndexOf(lineFeed, PART_BYTES - lineFeed.length);
  if (index > PART_BYTES / 2 && index % lineFeed.length === 0) return index + lineFeed.length;
  const isCharacterBoundary = (end: number) =>
    !/[\ufffd\ud800-\udbff]$/.test(loadIconv().decode(bytes.subarray(0, end), encoding));
  return [0, 1, 2, 3].map((back) => PART_BYTES - back * lineFeed.length).find(isCharacterBoundary) ?? PART_BYTES;
}

/** A part of a payload, decoded for display. Bytes that do not decode show as U+FFFD: they may be why the job failed. */
export async function readTextPart(
  payloads: Payloads,
  payload: Payload,
  declared: string | undefined,
  { offset = 0, line }: { offset?: number; line?: number },
): Promise<PayloadText> {
  const size = getPayloadSize(payload);
  const head = isStored(payload) ? await readByteRange(payloads, payload, 0, 3) : Buffer.from(payload.subarray(0, 3));
  const bomEncoding = { efbb: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' }[head.toString('hex', 0, 2)];
  const encoding = bomEncoding ?? (declared && loadIconv().encodingExists(declared) ? declared : 'utf-8');
  const lineFeed = loadIconv().encode('\n', encoding, { addBOM: false });
  const start =
    line !== undefined && size > PART_BYTES
      ? await findContextStart(payloads, payload, line, lineFeed)
      : { offset: Math.min(offset, size), line: offset === 0 ? 1 : null };

  const bytes = await readByteRange(payloads, payload, start.offset, PART_BYTES + 1);
  const hasMore = bytes.length > PART_BYTES;
  const end = hasMore ? findPartEnd(bytes, lineFeed, encoding) : bytes.length;
  const text = loadIconv().decode(bytes.subarray(0, end), encoding, { stripBOM: start.offset === 0 });
  return {
    size,
    offset: start.offset,
    nextOffset: hasMore ? start.offset + end : null,
    firstLine: start.line,
    text: text.includes('\0') ? null : text,
  };
}
