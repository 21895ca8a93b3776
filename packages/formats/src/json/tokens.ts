/** Sticky: set `lastIndex` before each use. */
export const numeral = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?/y;

/**
 * Returns the offset of the closing quote. Without one, returns `text.length`, plus 1 if the text ends inside an
 * escape.
 */
export function findStringEnd(text: string, from: number): number {
  let offset = from;
  while (offset < text.length) {
    const code = text.charCodeAt(offset);
    if (code === 34) break;
    offset += code === 92 ? 2 : 1;
  }
  return offset;
}
