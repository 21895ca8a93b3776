const IDENTIFIER_WORD = new RegExp(
  '^(?:id|no|nr|num|code|zip|postal|plz|cap|cep|phone|tel|telefon|mobile|fax|sku|ean\\d*|gtin\\d*|upc|isbn|imei|sscc|' +
    'gln|iban|account|konto|ref|reference|serial|tracking|article|artikel|item|part|material|order|invoice|version|' +
    'pos|position|section|chapter|.*(?:number|nummer|nr|code))$',
);
const QUANTITY_WORD = new RegExp(
  '^(?:qty|quantity|quantité|cantidad|aantal|count|units|pieces|pcs|stock|amount|montant|importe|bedrag|price|prix|' +
    'precio|prijs|cost|fee|total|subtotal|sum|balance|saldo|debit|credit|net|gross|netto|brutto|discount|revenue|' +
    'sales|weight|kg|length|width|height|volume|hours|days|age|.*(?:menge|anzahl|preis|betrag|summe|gewicht|bestand))$',
);
/** A word that may follow a quantity's name. */
const QUALIFIER = /^(?:eur|usd|gbp|chf|mm|cm|in|ordered|shipped|delivered|due|paid)$/;

type ColumnRole = 'identifier' | 'quantity' | undefined;

/** Jobs look up the same few names repeatedly. */
const roleCache = new Map<string, ColumnRole>();
const MAX_CACHE_SIZE = 1000;
const MAX_NAME_LENGTH = 200;

/**
 * What a column's name says about its numbers. The last word decides: `Item price` is a quantity, and `Price code` an
 * identifier. Undefined if the name says neither.
 */
export function getColumnRole(name: string): ColumnRole {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  if (roleCache.size >= MAX_CACHE_SIZE) roleCache.clear();
  // A name is a slice of the input's text, which a cached key would keep in memory.
  if (!roleCache.has(name)) roleCache.set(structuredClone(name), parseColumnRole(name));
  return roleCache.get(name);
}

function parseColumnRole(name: string): ColumnRole {
  const words = name
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .replace(/\([^()]*\)/g, '')
    .replaceAll('#', ' no ')
    .match(/[\p{L}\d]+/gu);
  const word = words?.findLast((candidate) => !QUALIFIER.test(candidate)) ?? '';
  if (IDENTIFIER_WORD.test(word)) return 'identifier';
  return QUANTITY_WORD.test(word) ? 'quantity' : undefined;
}
