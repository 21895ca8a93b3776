import { hash } from 'node:crypto';

/** A body with its checksum. A bucket with Object Lock requires one, and every server accepts `Content-MD5`. */
export function addChecksum(Body: Uint8Array): { Body: Uint8Array; ContentMD5: string } {
  return { Body, ContentMD5: hash('md5', Body, 'base64') };
}
