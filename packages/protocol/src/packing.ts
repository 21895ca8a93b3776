import { addExtension, Packr, RESET_BUFFER_MODE } from 'msgpackr';
import { decodeColumn, encodeColumn, type Column } from './columns.ts';

/** Shorter lists gain nothing from columnar encoding. */
const MIN_COLUMNAR_ROWS = 4;

class ColumnarList {
  readonly rows: unknown[];

  constructor(rows: unknown[]) {
    this.rows = rows;
  }
}

addExtension({
  Class: ColumnarList,
  type: 1,
  write: ({ rows }: ColumnarList) => encodeColumn(rows),
  read: (column: Column) => decodeColumn(column),
});

// Records would share state between messages, and callers expect counts and timestamps as numbers, not BigInts.
const packr = new Packr({ useRecords: false, int64AsType: 'number', variableMapSize: true });

export function pack(value: unknown): Buffer {
  return packr.pack(value);
}

function wrapColumnarLists(message: object): object {
  const parts = (Array.isArray(message) ? [...message] : { ...message }) as Record<string, unknown>;
  for (const key in parts) {
    const part = parts[key];
    if (Array.isArray(part) && part.length >= MIN_COLUMNAR_ROWS && typeof part[0] === 'object')
      parts[key] = new ColumnarList(part);
  }
  return parts;
}

/** Packs `message` with its top-level object lists in columnar form. `unpack` restores it unchanged. */
export function packMessage(message: object): Buffer {
  return packr.pack(wrapColumnarLists(message));
}

/** Bytes in the result are views of `bytes`, not copies. */
export function unpack<T>(bytes: Uint8Array): T {
  return packr.unpack(bytes) as T;
}

/** Packs into a new buffer that can be transferred to another thread. */
export function packForThread(message: object): ArrayBuffer {
  // The next message may overwrite these bytes.
  const packed = packr.pack(wrapColumnarLists(message), RESET_BUFFER_MODE);
  const transferable = Buffer.allocUnsafeSlow(packed.length);
  transferable.set(packed);
  return transferable.buffer;
}
