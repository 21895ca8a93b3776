const CTRL_Z = 26;
/** Some programs pad the last block of a file with Ctrl-Z. */
const MAX_TAIL_LENGTH = 1024;

/** Removes the Ctrl-Z with which DOS programs end a file, whether or not a line break precedes or follows it. */
export class EndOfFileMarkFilter {
  /** The end of the text so far, from a Ctrl-Z that only line breaks and further ones follow. */
  #tail = '';

  get hasBufferedText(): boolean {
    return this.#tail !== '';
  }

  push(chunk: string, last: boolean): string {
    const text = this.#tail + chunk;
    let end = text.length;
    for (let index = end - 1; index >= 0 && index >= text.length - MAX_TAIL_LENGTH; index--) {
      const code = text.charCodeAt(index);
      if (code === CTRL_Z) end = index;
      else if (code !== 10 && code !== 13) break;
    }
    this.#tail = last ? '' : text.slice(end);
    return text.slice(0, end);
  }
}
