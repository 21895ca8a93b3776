import { DataError } from '@yardmaster/formats';
import type { Delivery } from './connector.ts';

/** Buffers `output` for a target that accepts no stream. Throws a `DataError` above `maxBytes`. */
export async function bufferOutput(output: Delivery['output'], maxBytes = Infinity): Promise<Buffer> {
  if (output.size > maxBytes) {
    throw new DataError(`the output has ${output.size} bytes, and "maxBytes" allows a message ${maxBytes}`);
  }
  const chunks: Uint8Array[] = [];
  for await (const chunk of output.chunks()) chunks.push(chunk);
  return Buffer.concat(chunks);
}
