import { DataError } from '../data-error.ts';
import { isPlainObject } from '../values/writable.ts';
import type { Dialect } from './dialect.ts';
import { fieldTypes } from './field-types.ts';
import { segmentTag, type Segment } from './segment.ts';

const text = fieldTypes.get('text')!;

function isTextList(element: unknown): element is string[] {
  if (!Array.isArray(element)) return false;
  for (let index = 0; index < element.length; index++) if (typeof element[index] !== 'string') return false;
  return true;
}

/** Checks the `segments` of a record, where an element may also be one value, and a value a number or `null`. */
export function parseExplicitSegments(
  segments: unknown,
  dialect: Dialect,
  decimal: string,
): { header?: Segment; body: Segment[] } {
  if (!Array.isArray(segments))
    throw new DataError('the record needs a list "segments", or a layout in write.messages');
  const notation = { decimal };
  const toComponents = (element: unknown): string[] => {
    const values: unknown[] = Array.isArray(element) ? element : [element];
    return values.map((value) => (value == null ? '' : text.write(value, notation)));
  };
  const body = segments.map((segment: unknown, index): Segment => {
    const { tag, elements = [], repeats } = (segment ?? {}) as Record<string, unknown>;
    if (typeof tag !== 'string' || !segmentTag.test(tag) || !Array.isArray(elements)) {
      throw new DataError(`segments[${index}] is not { tag, elements } with a tag such as "DTM"`);
    }
    if (repeats === undefined && elements.every(isTextList)) return { tag, elements };
    if (!isPlainObject(repeats)) return { tag, elements: elements.map(toComponents) };
    const occurrences = Object.entries(repeats).map(
      ([elementIndex, list]) => [elementIndex, [list].flat().map(toComponents)] as const,
    );
    return { tag, elements: elements.map(toComponents), repeats: Object.fromEntries(occurrences) };
  });

  const { message } = dialect;
  const header = body[0]?.tag === message.header ? body.shift() : undefined;
  if (body.at(-1)?.tag === message.trailer) body.pop();
  const stray = body.find(({ tag }) => dialect.envelopeTags.has(tag));
  if (stray) throw new DataError(`${stray.tag} belongs to an envelope, and cannot stand inside a message`);
  return { header, body };
}
