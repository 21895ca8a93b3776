import pg from 'pg';

/** The COPY signature, flags and extension length, then the row's field count and field length. */
const HEADER_BYTES = 11 + 4 + 4 + 2 + 4;

/**
 * Reads one chunk of a payload. A plain query sends it as hexadecimal text, which cost
 * 1.2 s of CPU time for 100 MB on both sides together, against 0.27 s for a binary COPY. COPY takes no parameters.
 */
export function copyChunk(
  client: pg.ClientBase,
  id: string,
  chunkIndex: number,
  timeoutMs?: number,
): Promise<Uint8Array | undefined> {
  return new Promise((resolve, reject) => {
    let bytes: Buffer | undefined;
    const select = `select bytes from payload_chunk where id = ${pg.escapeLiteral(id)} and n = ${chunkIndex}`;
    const query = new pg.Query(`copy (${select}) to stdout (format binary)`);
    client.query(
      Object.assign(query, {
        query_timeout: timeoutMs,
        callback: (error: Error | null) => (error ? reject(error) : resolve(bytes)),
        // Each row is one message, and the first includes the header. The driver reuses the buffer, so it is copied.
        handleCopyData({ chunk }: { chunk: Buffer }) {
          if (!bytes && chunk.length >= HEADER_BYTES) bytes = Buffer.from(chunk.subarray(HEADER_BYTES));
        },
      }),
    );
  });
}
