import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { lazyRequire } from '../lazy-require.ts';

const loadYazl = lazyRequire<typeof import('yazl')>('yazl');

/** Writes a zip archive whose last entry is streamed. Each call returns the output bytes available so far. */
export class ZipWriter {
  private readonly input = new PassThrough();
  private readonly output: Buffer[] = [];
  private readonly done: Promise<void>;

  /** `leadingEntries` are stored uncompressed: they are short, and compressing them would dominate a small output. */
  constructor(path: string, leadingEntries: Record<string, string> = {}, compressionLevel = 6) {
    const zip = new (loadYazl().ZipFile)();
    for (const [name, text] of Object.entries(leadingEntries))
      zip.addBuffer(Buffer.from(text), name, { compress: false });
    zip.addReadStream(this.input, path, { compressionLevel });
    zip.end();
    zip.outputStream.on('data', (chunk: Buffer) => this.output.push(chunk));
    this.done = finished(zip.outputStream);
  }

  async write(chunk: Uint8Array): Promise<Uint8Array> {
    await new Promise((resolve) => this.input.write(chunk, resolve));
    return Buffer.concat(this.output.splice(0));
  }

  async end(): Promise<Uint8Array> {
    this.input.end();
    await this.done;
    return Buffer.concat(this.output.splice(0));
  }
}
