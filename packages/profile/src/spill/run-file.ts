import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';

const WRITE_SIZE = 256 * 1024;
export const READ_SIZE = 16 * 1024;

/** A temporary file of sorted runs. It is unlinked once open, so a crash leaves no file behind. */
export class RunFile {
  private descriptor: number | undefined;
  private size = 0;

  /** Appends `lines`, which must contain no line feed, and returns an iterable that reads them back. */
  append(lines: Iterable<string>): { lines: Iterable<string>; maxLineLength: number } {
    const start = this.size;
    let pending = '';
    let maxLineLength = 0;
    for (const line of lines) {
      maxLineLength = Math.max(maxLineLength, line.length);
      pending += `${line}\n`;
      if (pending.length < WRITE_SIZE) continue;
      this.write(pending);
      pending = '';
    }
    this.write(pending);
    return { lines: this.read(start, this.size), maxLineLength };
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  private write(text: string): void {
    if (this.descriptor === undefined) {
      const path = join(tmpdir(), `yardmaster-${randomUUID()}`);
      this.descriptor = openSync(path, 'wx+', 0o600);
      unlinkSync(path);
    }
    const bytes = Buffer.from(text);
    writeFileSync(this.descriptor, bytes);
    this.size += bytes.length;
  }

  private *read(start: number, end: number): Generator<string> {
    const buffer = Buffer.allocUnsafe(READ_SIZE);
    const decoder = new StringDecoder();
    let partialLine = '';
    for (let position = start; position < end;) {
      const count = readSync(this.descriptor!, buffer, 0, Math.min(READ_SIZE, end - position), position);
      if (count === 0) throw new Error('a temporary file is shorter than what was written to it');
      position += count;
      const lines = decoder.write(buffer.subarray(0, count)).split('\n');
      lines[0] = partialLine + lines[0]!;
      partialLine = lines.pop()!;
      yield* lines;
    }
  }
}
