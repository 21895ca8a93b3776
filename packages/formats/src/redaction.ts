// Error text, notes and log lines pass through `redactText`, which is also the only function that may truncate them.

/** A shorter value would match all over, and its gaps would reveal it. */
const MIN_SECRET_LENGTH = 4;
/** The same for a path segment or query value of a URL that is a secret. */
const MIN_URL_PART_LENGTH = 8;
/** A URL inside a URL inside JSON. */
const MAX_ESCAPE_DEPTH = 3;
/** How many characters one character of a secret may take once it is escaped. */
const MAX_ESCAPE_EXPANSION = 20;

const ESCAPE =
  /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|\\u[\da-f]{4}|\\["'\\/nrt]|&#\d{1,5};|&#x[\da-f]{1,4};|&(?:amp|lt|gt|quot|apos);/gi;
const NAMED_ESCAPES: Record<string, string> = {
  '\\n': '\n',
  '\\r': '\r',
  '\\t': '\t',
  '&amp;': '&',
  '&lt;': '<',
  '&gt;': '>',
  '&quot;': '"',
  '&apos;': "'",
};

/** Each search string of this thread, with its replacement. None is removed: a job may still use a replaced secret. */
const replacements = new Map<string, string>();
const registeredValues = new Set<string>();
let maxSearchLength = 0;

/** Makes `redactText` replace these values, by name, in this thread from now on. */
export function registerSecrets(secrets: ReadonlyMap<string, string>): void {
  for (const [name, value] of secrets) {
    if (registeredValues.has(value)) continue;
    registeredValues.add(value);
    for (const search of [value, ...listUrlParts(value)].flatMap(listEncodings)) {
      if (search.length < MIN_SECRET_LENGTH) continue;
      replacements.set(search, `[secret ${name}]`);
      maxSearchLength = Math.max(maxSearchLength, search.length);
    }
  }
}

/**
 * Replaces the registered secrets and `credentials`, also where they are URL-encoded or escaped for JSON or HTML.
 * Text beyond `maxLength` characters becomes "…", and the cut never falls inside a secret.
 */
export function redactText(text: string, maxLength = Infinity, credentials: readonly string[] = []): string {
  const extra = credentials.filter(Boolean).flatMap(listEncodings);
  const longest = Math.max(maxSearchLength, ...extra.map(({ length }) => length));
  const searched = text.slice(0, maxLength + longest * MAX_ESCAPE_EXPANSION);
  let result = '';
  let offset = 0;
  for (const { start, end, replacement } of longest > 0 ? findMatches(searched, extra) : []) {
    if (start >= maxLength) break;
    if (start >= offset) result += text.slice(offset, start) + replacement;
    offset = Math.max(offset, end);
  }
  return result + text.slice(offset, maxLength) + (text.length > Math.max(maxLength, offset) ? '…' : '');
}

/** A server sees only parts of a URL, and echoes those. */
function listUrlParts(value: string): string[] {
  const url = URL.parse(value);
  if (!url?.host) {
    // Inside a URL, "#" cuts the value off, and "?" and "&" split it.
    const [sent = ''] = value.split('#');
    return [sent, ...sent.split(/[?&]/)].filter(({ length }) => length >= MIN_URL_PART_LENGTH);
  }
  const parts = url.protocol.startsWith('http') ? [...url.pathname.split('/'), ...url.searchParams.values()] : [];
  return [url.password, ...parts.filter(({ length }) => length >= MIN_URL_PART_LENGTH)];
}

function listEncodings(value: string): string[] {
  if (value.length < MIN_SECRET_LENGTH) return [foldPlus(value)];
  const base64 = Buffer.from(value).toString('base64').replace(/=+$/, '');
  return [value, value.trim(), value.replace(/\s+/g, ' ').trim(), value.replace(ESCAPE, decodeEscape), base64]
    .filter(Boolean)
    .map(foldPlus);
}

/** A form encodes a space as "+". */
function foldPlus(text: string): string {
  return text.replaceAll('+', ' ');
}

interface Match {
  start: number;
  end: number;
  replacement: string;
}

/** Sorted by `start`, the longest first. */
function findMatches(text: string, credentials: string[]): Match[] {
  const matches: Match[] = [];
  let view: DecodedText | undefined = { text, offsets: undefined };
  for (let depth = 0; view && depth <= MAX_ESCAPE_DEPTH; depth++, view = decodeEscapes(view)) {
    const folded = foldPlus(view.text);
    const { offsets } = view;
    const collect = (replacement: string, search: string): void => {
      for (let index = folded.indexOf(search); index >= 0; index = folded.indexOf(search, index + search.length)) {
        const end = index + search.length;
        matches.push({ start: offsets?.[index] ?? index, end: offsets?.[end] ?? end, replacement });
      }
    };
    for (const credential of credentials) collect('***', credential);
    replacements.forEach(collect);
  }
  return matches.sort((a, b) => a.start - b.start || b.end - a.end);
}

interface DecodedText {
  text: string;
  /** For each index up to `text.length`, the offset in the original text. Absent for the original itself. */
  offsets: number[] | undefined;
}

/** Removes one level of escapes, if there is any. */
function decodeEscapes({ text, offsets: previous }: DecodedText): DecodedText | undefined {
  if (text.search(ESCAPE) < 0) return undefined;
  const offsets: number[] = [];
  let index = 0;
  const copyOffsets = (end: number): void => {
    for (; index < end; index++) offsets.push(previous?.[index] ?? index);
  };
  const decoded = text.replace(ESCAPE, (escape, start: number) => {
    copyOffsets(start);
    const characters = decodeEscape(escape);
    offsets.push(...Array<number>(characters.length).fill(previous?.[start] ?? start));
    index = start + escape.length;
    return characters;
  });
  copyOffsets(text.length + 1);
  return { text: decoded, offsets };
}

function decodeEscape(escape: string): string {
  if (escape.startsWith('%')) return Buffer.from(escape.replaceAll('%', ''), 'hex').toString();
  const code = /^(?:\\u|&#x)(\w+)|^&#(\d+)/i.exec(escape);
  if (code) return String.fromCodePoint(code[1] ? Number.parseInt(code[1], 16) : Number(code[2]));
  return NAMED_ESCAPES[escape] ?? escape.slice(1);
}
