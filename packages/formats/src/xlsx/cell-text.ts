const encodedCharacter = /_x([0-9A-Fa-f]{4})_/g;
// oxlint-disable-next-line no-control-regex
const needsEscape = /[&<>\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})|\p{Surrogate}/gu;
const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** A workbook escapes characters that XML forbids, as in `_x000D_`. */
export function unescapeCellText(text: string): string {
  if (!text.includes('_x')) return text;
  return text.replace(encodedCharacter, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

export function escapeCellText(text: string): string {
  return text.replace(
    needsEscape,
    (mark) => entities[mark] ?? `_x${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  );
}

/** Collects the text of a shared or inline string from its runs, without the phonetic hints beside them. */
export class RichText {
  private value = '';
  private inText = false;
  private inHint = false;

  open(name: string): void {
    if (name === 't') this.inText = !this.inHint;
    else if (name === 'rPh') this.inHint = true;
  }

  text(text: string): void {
    if (this.inText) this.value += text;
  }

  close(name: string): void {
    if (name === 't') this.inText = false;
    else if (name === 'rPh') this.inHint = false;
  }

  takeText(): string {
    const { value } = this;
    this.value = '';
    return unescapeCellText(value);
  }
}
