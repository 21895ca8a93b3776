import { DataError, quoteValue } from '../data-error.ts';
import { limits } from '../limits.ts';

const declaration = /<!--[^]*?(?:-->|$)|<!ENTITY\s+([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')?/g;
const reference = /&(?:#x([\da-fA-F]{1,6})|#(\d{1,7})|([^\s&;#]+));/g;

/** Adds the text entities of a document type to the parser's. Nothing outside the document is ever opened. */
export function declareEntities(doctype: string, entities: Record<string, string>): void {
  let expanded = 0;
  let depth = 0;

  const expand = (name: string, value: string | undefined): string => {
    if (value === undefined)
      throw new DataError(`the entity ${quoteValue(name)} is external, and those are never read`);
    if (/<|&#(?:0*(?:38|60)|x0*(?:26|3c));/i.test(value)) {
      throw new DataError(`the entity ${quoteValue(name)} holds markup; only entities of plain text are expanded`);
    }
    expanded += value.length + 1;
    if (expanded > limits.entityExpansion || ++depth > limits.nesting) {
      throw new DataError(`entities expand past the limit of ${limits.entityExpansion} characters, or into themselves`);
    }
    const text = value.replace(reference, (match, hex?: string, decimal?: string, inner?: string) => {
      const code = hex ? Number.parseInt(hex, 16) : Number(decimal);
      const replacement = inner
        ? entities[inner]
        : code > 0 && code <= 0x10ffff
          ? String.fromCodePoint(code)
          : undefined;
      if (replacement === undefined)
        throw new DataError(`the entity ${quoteValue(name)} uses the unknown ${quoteValue(match)}`);
      return replacement;
    });
    depth--;
    return text;
  };

  let count = 0;
  for (const [, name, doubleQuoted, singleQuoted] of doctype.matchAll(declaration)) {
    if (name === undefined || name in entities) continue;
    if (++count > limits.entities)
      throw new DataError(`the XML declares more than the limit of ${limits.entities} entities`);
    Object.defineProperty(entities, name, { get: () => expand(name, doubleQuoted ?? singleQuoted) });
  }
}
