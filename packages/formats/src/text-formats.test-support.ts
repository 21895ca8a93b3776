import * as fc from 'fast-check';
import { expect } from 'vitest';
import { DataError } from './data-error.ts';

const counters = { next: () => Promise.resolve(1) };

export const createSeededParameters = (numRuns) => ({ seed: 20270102, numRuns });

export const chunkSizes = fc.array(fc.integer({ min: 1, max: 24 }), { minLength: 1, maxLength: 6 });

const toArray = async (result) => {
  if (!(Symbol.asyncIterator in result)) return [result];
  const items = [];
  for await (const item of result) items.push(item);
  return items;
};

/** Reads `input` in chunks whose lengths cycle through `sizes`, and returns all results. */
export async function readAll(format, input, options = {}, { sizes = [Infinity], fields = {}, ...context } = {}) {
  const bytes = Buffer.from(input);
  const open = format.reader(format.readOptions.parse(options));
  const reader = open({ fields: { required: [], optional: [], ...fields }, counters, ...context });
  const result = { records: [], places: [], rejected: [], shape: reader.shape };
  for (let offset = 0, chunkIndex = 0, last = false; !last; chunkIndex++) {
    const chunk = bytes.subarray(offset, (offset += sizes[chunkIndex % sizes.length]));
    last = offset > bytes.length;
    for (const batch of await toArray(reader.push(chunk, last))) {
      for (const [index, record] of batch.records.entries()) {
        result.records.push(record);
        result.places.push(batch.placeOf(index).text);
      }
      result.rejected.push(...(batch.rejected ?? []));
    }
  }
  return result;
}

/** The records, as for a profile without `rejects`. */
export async function read(format, input, options = {}, context = {}) {
  const { records, rejected } = await readAll(format, input, options, context);
  if (rejected.length > 0) throw rejected[0].error;
  return records;
}

/** Writes one record a batch, so that a writer's state between batches is tested too. */
export async function writeBytes(format, records, options = {}, context = {}) {
  const writer = format.writer(format.writeOptions.parse(options))({ single: false, counters, ...context });
  const chunks = [];
  for (const record of records) chunks.push(...(await toArray(writer.push([record], false))));
  chunks.push(...(await toArray(writer.push([], true))));
  return Buffer.concat(chunks);
}

export const write = async (format, records, options = {}, context = {}) =>
  String(await writeBytes(format, records, options, context));

const defaultFragments = [...'",;\n\r\\{}[]<>&:0e \0é'.split(''), ''];

/** Applies seeded mutations to `sample`. Each must yield records or a `DataError`, independent of chunk boundaries. */
export async function fuzz(format, sample, options = {}, fragments = defaultFragments) {
  const edit = fc.tuple(fc.nat(sample.length), fc.nat(3), fc.constantFrom(...fragments));
  const getOutcome = (input, sizes) =>
    readAll(format, input, options, { sizes }).then(
      ({ records, places, rejected }) => ({ records, places, rejected: rejected.map(({ error }) => error.message) }),
      (error) => (error instanceof DataError ? 'refused' : Promise.reject(error)),
    );
  const property = fc.asyncProperty(fc.array(edit, { maxLength: 4 }), chunkSizes, async (edits, sizes) => {
    const input = edits.reduce(
      (text, [offset, deleteCount, fragment]) => text.slice(0, offset) + fragment + text.slice(offset + deleteCount),
      sample,
    );
    expect(await getOutcome(input, sizes)).toEqual(await getOutcome(input, [Infinity]));
  });
  await fc.assert(property, createSeededParameters(Number(process.env.FUZZ_RUNS ?? 400)));
}
