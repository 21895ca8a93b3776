import { DataError } from '../data-error.ts';

/** Deflate reaches about 1,030 to 1 on a run of one byte. Even padded business data stays far below this. */
const MAX_RATIO = 500;
const MAX_UNCHECKED_BYTES = 64 * 1024 * 1024;

export function assertExpansionRatio(compressedBytes: number, uncompressedBytes: number): void {
  if (uncompressedBytes <= MAX_UNCHECKED_BYTES || uncompressedBytes <= compressedBytes * MAX_RATIO) return;
  throw new DataError(`the input expands to more than the limit of ${MAX_RATIO} times its size`);
}
