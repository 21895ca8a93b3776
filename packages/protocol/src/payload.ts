/** Payloads up to this size are inlined in the job's row and in frames. Larger ones go to the payload store. */
export const INLINE_PAYLOAD_BYTES = 256 * 1024;

export interface StoredPayload {
  blob: string;
  size: number;
}

export type Payload = Uint8Array | StoredPayload;

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The payload store's interface for packages that do not depend on `store`. */
export interface Payloads {
  read(payload: Payload): Chunks;
  /** Resolves with a reference once the bytes are durable, or with the bytes if they are small enough to inline. */
  write(chunks: Chunks): Promise<Payload>;
}

export function isStored(payload: Payload): payload is StoredPayload {
  return !(payload instanceof Uint8Array);
}

export function getPayloadSize(payload: Payload): number {
  return isStored(payload) ? payload.size : payload.length;
}

/** Returns the bytes that `payload` adds to a row or a frame: 0 unless it is inline. */
export function getInlineSize(payload: Payload | undefined): number {
  return payload instanceof Uint8Array ? payload.length : 0;
}
