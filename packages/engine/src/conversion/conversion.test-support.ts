import { createLibrary, INLINE_PAYLOAD_BYTES, isStored } from '@yardmaster/protocol';
import { parseProfile } from '../definitions/parse-profile.ts';
import { readChildren } from './children.ts';
import { compileProfile } from './compile-profile.ts';

export function parseTestSpec(source: string) {
  const { spec, problems } = parseProfile(source, { name: 'orders' });
  if (problems) throw new Error(JSON.stringify(problems));
  return spec;
}

export function createTestLibrary(parts = {}) {
  return createLibrary((kind) => Object.entries(parts[`${kind}s`] ?? {}));
}

/** Creates an in-memory payload store that stores large payloads as named blobs, like the real ones. */
export function createTestPayloads(chunkSize = 50_000) {
  const blobs = new Map();
  const keep = (bytes) => {
    const blob = `blob-${blobs.size}`;
    blobs.set(blob, bytes);
    return { blob, size: bytes.length };
  };
  const getBytes = (payload) => Buffer.from(isStored(payload) ? blobs.get(payload.blob) : payload);
  return {
    blobs,
    keep,
    getBytes,
    *read(payload) {
      const bytes = getBytes(payload);
      for (let offset = 0; offset < bytes.length; offset += chunkSize) yield bytes.subarray(offset, offset + chunkSize);
    },
    async write(chunks) {
      const parts = [];
      for await (const chunk of chunks) parts.push(chunk);
      const bytes = Buffer.concat(parts);
      return bytes.length > INLINE_PAYLOAD_BYTES ? keep(bytes) : bytes;
    },
  };
}

/** Converts `input`, and returns the result with accessors for assertions. */
export async function convert(source: string, input, { library, payloads = createTestPayloads(), ...overrides } = {}) {
  const profile = compileProfile(parseTestSpec(source), createTestLibrary(library));
  let counterValue = 0;
  const job = {
    id: '7',
    attempt: 1,
    node: 'worker-1',
    input: typeof input === 'string' ? Buffer.from(input) : input,
    info: { name: 'orders.csv' },
    payloads,
    counters: { next: async () => ++counterValue },
    ...overrides,
  };
  const converted = await profile.convert(job);
  return {
    ...converted,
    bytes: converted.output && payloads.getBytes(converted.output),
    text: converted.output && payloads.getBytes(converted.output).toString(),
    // A plan may be made on another worker, from what was committed.
    plan: (index = 0) => profile.plan(index, job, structuredClone(converted)),
    reply: () => profile.reply(job, structuredClone(converted)),
    async readChildInputs({ inputs }) {
      const children = [];
      for await (const { input, info } of readChildren(inputs, payloads)) {
        children.push({ ...info, bytes: payloads.getBytes(input), text: payloads.getBytes(input).toString() });
      }
      return children;
    },
  };
}

export const createCsv = (rowCount: number) =>
  `id,qty\n${Array.from({ length: rowCount }, (_, index) => `A${index},${index}\n`).join('')}`;
