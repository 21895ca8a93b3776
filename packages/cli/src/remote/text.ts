export type Cell = string | number | null | undefined;

/** A table's columns, by title. */
export type Columns<Item> = Record<string, (item: Item) => Cell>;

const escapeCharacter = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Escapes control characters and bidirectional overrides, except line feeds and tabs. */
export function sanitizeTerminalText(text: string): string {
  return text.replace(/\r(?=\n)/g, '').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, escapeCharacter);
}

/** In the local time zone, to the second. */
export function formatTime(time: string | null): string | null {
  return time && new Date(time).toLocaleString('sv-SE');
}
