import { limits, createNestingError } from '../limits.ts';
import { isPlainObject, formatScalar } from '../values/writable.ts';

type Fields = Record<string, unknown>;

/** The document order of an element's content, which its fields alone do not give. */
export interface Layout {
  /** The element's own text, joined. */
  text: string;
  /** A number takes that many characters of `text`. A name takes the next child element of that name. */
  order: readonly (number | string)[];
}

/** A run of text, or a child element. */
export type ContentPart = string | [name: string, content: unknown];

/**
 * Holds the layout of an element that has only white space between its children. As a symbol it is absent from other
 * output formats. Mixed content has the fields `#text` and `#order` instead, which also survive scripts and spilling.
 */
export const LAYOUT = Symbol('XML layout');

/** Returns nothing if `fields` has no layout, or if a step has replaced the text that the layout divides. */
export function getLayout(fields: Fields): Layout | undefined {
  const { '#order': order, '#text': text } = fields;
  if (!Array.isArray(order)) return text == null ? (fields as { [LAYOUT]?: Layout })[LAYOUT] : undefined;
  const ownText = text ?? '';
  const textLength = order.reduce<number>((sum, part) => (typeof part === 'number' ? sum + part : sum), 0);
  return typeof ownText === 'string' && ownText.length === textLength ? { text: ownText, order } : undefined;
}

export function isChildKey(key: string): boolean {
  return key[0] !== '@' && key !== '#text' && key !== '#order';
}

/** The content in document order. Children that a step has added go first or last, by the position of their fields. */
export function* iterateContent(fields: Fields, { text, order }: Layout): Generator<ContentPart> {
  const remaining = new Map<string, ArrayIterator<unknown>>();
  for (const key of Object.keys(fields).filter(isChildKey)) {
    const child = fields[key];
    remaining.set(key, (Array.isArray(child) ? child : [child]).values());
  }
  const orderedNames = new Set(order);
  for (const [name, items] of remaining) {
    if (orderedNames.has(name)) break;
    for (const item of items) yield [name, item];
  }
  let offset = 0;
  for (const part of order) {
    if (typeof part === 'number') yield text.slice(offset, (offset += part));
    else {
      const next = remaining.get(part)?.next();
      if (next && !next.done) yield [part, next.value];
    }
  }
  for (const [name, items] of remaining) for (const item of items) yield [name, item];
}

/** The text of an element with mixed content and of its descendants, in document order. Nothing for any other value. */
export function getMixedText(fields: Fields): string | undefined {
  return getLayout(fields)?.text ? collectText(fields, 0) : undefined;
}

function collectText(content: unknown, depth: number): string {
  if (!isPlainObject(content)) return formatScalar(content ?? '', '#text');
  if (depth >= limits.nesting) throw createNestingError();
  const layout = getLayout(content);
  let text = layout ? '' : collectText(content['#text'], depth + 1);
  for (const part of iterateContent(content, layout ?? { text: '', order: [] })) {
    if (typeof part === 'string') text += part;
    // Without a line break, the words around <br/> would run together.
    else text += collectText(part[1], depth + 1) || (/^(?:.*:)?br$/i.test(part[0]) ? '\n' : '');
  }
  return text;
}
