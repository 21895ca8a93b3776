import { posix } from 'node:path';
import { DataError } from '../data-error.ts';
import type { Wrapper } from '../format.ts';
import { Spool } from './spool.ts';
import { openZip } from './zip-reader.ts';
import { ZipWriter } from './zip-writer.ts';

/** Directories, and the metadata files of macOS and Windows. */
const IGNORED_PATH = /\/$|(^|\/)(__MACOSX\/|(\.DS_Store|Thumbs\.db|desktop\.ini|Icon\r)$)/;

/** Whether `path` is `._NAME`, in which macOS keeps the attributes of the entry `NAME` beside it. */
function isAppleDouble(path: string, paths: ReadonlySet<string>): boolean {
  const owner = path.replace(/(^|\/)\._(?=[^/]+$)/, '$1');
  return owner !== path && (paths.has(owner) || paths.has(`${owner}/`));
}

export const zip: Wrapper = {
  name: 'zip',
  async *unwrap(chunks) {
    const spool = new Spool();
    for await (const chunk of chunks) spool.add(chunk);
    const archive = await openZip(spool, 'a zip archive');
    try {
      const paths = new Set(archive.entries.map(({ path }) => path));
      const files = archive.entries.filter(({ path }) => !IGNORED_PATH.test(path) && !isAppleDouble(path, paths));
      if (files.length === 0) throw new DataError('the zip archive holds no files');
      for (const file of files) yield { name: posix.basename(file.path), chunks: file.read() };
    } finally {
      archive.close();
    }
  },
  async *wrap({ name, chunks }) {
    const writer = new ZipWriter(name.replace(/[/\\:]|^\.+$|^$/g, '_'));
    for await (const chunk of chunks) yield await writer.write(chunk);
    yield await writer.end();
  },
};
