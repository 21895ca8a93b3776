import { convert } from '../../../packages/engine/src/conversion/conversion.test-support.ts';

/** Converts an input as a job thread would, and rejects if the job would fail. */
export async function runConversion(profile: object, input: string | Uint8Array, more = {}) {
  const result = await convert(JSON.stringify(profile), input, more);
  if (result.error) throw new Error(result.error.message);
  return result;
}
