// Columnar encoding. The jobs of a batch are similar, so their keys and shared values are encoded once.

const MAX_KEYS = 32;
/** Above this average length, concatenating values costs more than it saves. */
const MAX_JOINED_VALUE_BYTES = 2048;

/** Every column has an element per row, so a small frame cannot expand into a large value. */
export type Column =
  | [kind: 'any', values: unknown[]]
  | [kind: 'bytes', lengths: number[], joined: Uint8Array]
  | [kind: 'lists', lengths: number[], joined: Column]
  | [kind: 'objects', keys: string[], fields: Field[]];

/** A column, or the one value that all rows share. */
export type Field = Column | string | number | boolean | null | undefined;

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && value.constructor === Object;
}

function areAllEqual(values: unknown[]): boolean {
  const [first] = values;
  if (typeof first === 'object' && first !== null) return false;
  for (const value of values) if (value !== first) return false;
  return true;
}

function encodeBytesColumn(values: unknown[]): Column | undefined {
  const lengths: number[] = [];
  let size = 0;
  for (const value of values) {
    if (!(value instanceof Uint8Array)) return undefined;
    lengths.push(value.length);
    size += value.length;
  }
  if (size > MAX_JOINED_VALUE_BYTES * values.length) return undefined;
  return ['bytes', lengths, Buffer.concat(values as Uint8Array[], size)];
}

function encodeListsColumn(values: unknown[]): Column | undefined {
  const lengths: number[] = [];
  const joined: unknown[] = [];
  for (const list of values) {
    if (!Array.isArray(list)) return undefined;
    lengths.push(list.length);
    for (const item of list) joined.push(item);
  }
  return ['lists', lengths, encodeColumn(joined)];
}

/** Requires identical keys in identical order, so that each object is decoded unchanged. */
function encodeObjectsColumn(values: unknown[], keys: string[]): Column | undefined {
  if (keys.length === 0 || keys.length > MAX_KEYS || keys.includes('__proto__')) return undefined;
  const fields = keys.map((): unknown[] => []);
  for (const object of values) {
    if (!isPlainObject(object)) return undefined;
    let index = 0;
    for (const key in object) {
      if (key !== keys[index]) return undefined;
      fields[index++]!.push(object[key]);
    }
    if (index < keys.length) return undefined;
  }
  return ['objects', keys, encodeFields(fields)];
}

/** At least one field remains a column, because it determines the row count. */
export function encodeFields(fields: unknown[][]): Field[] {
  const shared = fields.map(areAllEqual);
  if (!shared.includes(false)) shared[0] = false;
  return fields.map((values, index) => (shared[index] ? (values[0] as Field) : encodeColumn(values)));
}

/** Returns the values of each column, and `undefined` for each shared field. */
export function decodeFields(fields: Field[]): (unknown[] | undefined)[] {
  return fields.map((field) => (Array.isArray(field) ? decodeColumn(field) : undefined));
}

export function encodeColumn(values: unknown[]): Column {
  const [first] = values;
  let column: Column | undefined;
  if (first instanceof Uint8Array) column = encodeBytesColumn(values);
  else if (Array.isArray(first)) column = encodeListsColumn(values);
  else if (isPlainObject(first)) column = encodeObjectsColumn(values, Object.keys(first));
  return column ?? ['any', values];
}

function splitByLengths<Slice>(
  lengths: number[],
  size: number,
  getSlice: (start: number, end: number) => Slice,
): Slice[] {
  let end = 0;
  return lengths.map((length) => {
    if (!(length >= 0 && end + length <= size)) throw new Error('the lengths in a column exceed its data');
    return getSlice(end, (end += length));
  });
}

export function decodeObjects(keys: string[], fields: Field[]): unknown[] {
  const columns = decodeFields(fields);
  return columns.find(Boolean)!.map((_, row) => {
    const object: Record<string, unknown> = {};
    for (let index = 0; index < keys.length; index++)
      object[keys[index]!] = columns[index] ? columns[index]![row] : fields[index];
    return object;
  });
}

export function decodeColumn(column: Column): unknown[] {
  switch (column[0]) {
    case 'bytes': {
      const [, lengths, joined] = column;
      return splitByLengths(lengths, joined.length, (start, end) => joined.subarray(start, end));
    }
    case 'lists': {
      const joined = decodeColumn(column[2]);
      return splitByLengths(column[1], joined.length, (start, end) => joined.slice(start, end));
    }
    case 'objects': {
      const [, keys, fields] = column;
      if (keys.length > MAX_KEYS || keys.includes('__proto__'))
        throw new Error('a column has too many keys, or the key __proto__');
      return decodeObjects(keys, fields);
    }
    default:
      return column[1];
  }
}
