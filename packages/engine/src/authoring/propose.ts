import type { ProposalView } from '@yardmaster/api';
import { DataError, detectFormat, type ProposedRead, wrappers } from '@yardmaster/formats';
import { createLibrary, RequestError } from '@yardmaster/protocol';
import { extname } from 'node:path';
import { stringify } from 'yaml';
import { memoryPayloads } from '../conversion/memory-payloads.ts';
import { getFileStem } from '../conversion/scope.ts';
import { findFormat } from '../definitions/format-options.ts';
import { parseProfile } from '../definitions/parse-profile.ts';
import { runLocally } from './run-locally.ts';
import { inferSourceFields } from './source-fields.ts';

const MAX_SAMPLE_RECORDS = 200;
const MAX_UNPACKED_BYTES = 32 * 1024 * 1024;

/**
 * Generates a draft profile for inputs like `sample`. `name` defaults to one derived from `fileName`. Runs no user
 * code, and throws a `RequestError` if `sample` has no records.
 */
export async function proposeProfile(
  sample: Uint8Array,
  fileName = '',
  name = deriveProfileName(fileName),
): Promise<ProposalView> {
  const content = await unpackSample(sample, fileName);
  const read = detectFormat(content.bytes, content.name);
  if (!read.format) throw new RequestError(422, 'the sample is an archive inside an archive; unpack it first');
  const typed = await readFirstRecords(content.bytes, read);
  // An error that an option would fix, such as an ambiguous date or a test interchange, must not hide the fields.
  const lenient = { ...read, ...(findFormat(read.format)?.sampleReadOptions ?? { columns: undefined }) };
  const { records } = typed.records.length > 0 ? typed : await readFirstRecords(content.bytes, lenient);
  if (records.length === 0) throw new RequestError(422, typed.error ?? 'the sample has no records');

  const { fields, mapping } = inferSourceFields(records);
  const formatSection = (comment: string, keys: object) => `# ${comment}\n${stringify(keys, { lineWidth: 0 })}`;
  const agent = { type: 'file', directory: `in/${name}`, pattern: `*${extname(fileName).replace(/[^\w.].*/s, '')}` };
  const warning = typed.error ? `\n# As it stands, this fails: ${typed.error.replace(/\s+/g, ' ')}` : '';
  const source = [
    stringify({ name }),
    formatSection('Where input comes from. Without an agent, the profile takes submitted input only.', { agent }),
    formatSection(`Guessed from the sample, so check it. What has no type stays as it is.${warning}`, { read }),
    formatSection('Left, the fields to write. Right, the expressions that give their values.', {
      steps: [{ map: mapping }],
    }),
    stringify({ write: { format: 'json', indent: 2 } }),
    stringify({ responses: [{ type: 'file', directory: `out/${name}` }] }),
  ].join('\n');
  const { problems } = parseProfile(source);
  if (problems) throw new RequestError(422, problems[0]!.message);
  return { source, format: read.format, fields };
}

function deriveProfileName(fileName: string): string {
  const words = getFileStem(fileName)
    .normalize('NFD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words?.join('-').slice(0, 64) ?? 'new-profile';
}

/**
 * For an archive, returns a prefix of its first entry. Profiles detect archives, so the proposal needs no `wrapper`.
 */
async function unpackSample(sample: Uint8Array, name: string): Promise<{ bytes: Uint8Array; name: string }> {
  const parts: Uint8Array[] = [];
  try {
    const { wrapper } = detectFormat(sample, name);
    for await (const entry of wrappers.find((candidate) => candidate.name === wrapper)?.unwrap([sample], name) ?? []) {
      let size = 0;
      for await (const chunk of entry.chunks) {
        parts.push(chunk);
        if ((size += chunk.length) > MAX_UNPACKED_BYTES) break;
      }
      return { bytes: Buffer.concat(parts), name: entry.name };
    }
  } catch (error) {
    throw error instanceof DataError ? new RequestError(422, error.message) : error;
  }
  return { bytes: sample, name };
}

async function readFirstRecords(
  input: Uint8Array,
  read: ProposedRead,
): Promise<{ records: unknown[]; error?: string }> {
  const parsed = parseProfile(JSON.stringify({ name: 'sample', read, write: { format: 'bytes' } }));
  if (parsed.problems) return { records: [], error: parsed.problems[0]?.message };
  const records: unknown[] = [];
  function collectRecords(batch: unknown[]): void {
    records.push(...batch.slice(0, MAX_SAMPLE_RECORDS - records.length));
    if (records.length === MAX_SAMPLE_RECORDS) throw new DataError('enough has been read');
  }
  const local = { input, info: { name: 'the sample' }, payloads: memoryPayloads, watch: { read: collectRecords } };
  const { error } = await runLocally(parsed.spec, createLibrary(), local);
  return { records, error: records.length < MAX_SAMPLE_RECORDS ? error?.message : undefined };
}
