import { buffer } from 'node:stream/consumers';
import { ZipFile } from 'yazl';

export function createZip(entries, options = {}) {
  const zip = new ZipFile();
  for (const [path, content] of Object.entries(entries)) {
    if (path.endsWith('/')) zip.addEmptyDirectory(path);
    else zip.addBuffer(Buffer.from(content), path, { mtime: new Date(2027, 0, 31), ...options });
  }
  zip.end();
  return buffer(zip.outputStream);
}

/** Overwrites the uncompressed size that the last entry of `archive` declares. */
export function overwriteDeclaredSize(archive, size) {
  archive.writeUInt32LE(size, archive.lastIndexOf('PK\x01\x02') + 24);
  return archive;
}
