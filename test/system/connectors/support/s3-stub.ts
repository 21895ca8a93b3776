import { hash, randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { serveHttp } from '../../../support/loopback.ts';

interface StoredObject {
  body: Buffer;
  etag: string;
  deliveryKey?: string;
}

/** An error response. */
type Rejection = [status: number, code: string, message?: string];

/** Awaited before each request, with its body read. */
export type S3Interceptor = (
  request: IncomingMessage,
  body: Buffer,
) => Rejection | undefined | Promise<Rejection | undefined>;

const LAST_MODIFIED = new Date('2027-01-04T10:00:00Z');

/** One bucket in this process. Each write gets a new ETag, as with a managed encryption key. */
export async function startS3Stub(intercept?: S3Interceptor) {
  const objects = new Map<string, StoredObject>();
  const parts = new Map<number, Buffer>();
  const putObject = (key: string, body: Buffer | string, deliveryKey?: string) =>
    void objects.set(key, { body: Buffer.from(body), etag: `"${hash('md5', randomUUID())}"`, deliveryKey });

  function listObjects(prefix: string) {
    const entries = [...objects].filter(([key]) => key.startsWith(prefix) && !key.slice(prefix.length).includes('/'));
    const contents = entries.map(
      ([key, { body, etag }]) =>
        `<Contents><Key>${key}</Key><Size>${body.length}</Size><ETag>${etag}</ETag>` +
        `<LastModified>${LAST_MODIFIED.toISOString()}</LastModified></Contents>`,
    );
    return `<ListBucketResult>${contents.join('')}</ListBucketResult>`;
  }

  const { url } = await serveHttp(async (request, response) => {
    const reject = ([status, code, message = code]: Rejection) =>
      void response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
    const body = await buffer(request);
    const rejection = await intercept?.(request, body);
    if (rejection) return reject(rejection);

    const { method, headers } = request;
    const { pathname, searchParams: query } = new URL(request.url!, url);
    const key = decodeURIComponent(pathname.replace(/^\/orders\/?/, ''));
    const existing = objects.get(key);
    if (query.has('list-type')) return void response.end(listObjects(query.get('prefix') ?? ''));
    if (query.has('uploads')) return void response.end('<Result><UploadId>1</UploadId></Result>');
    if (query.has('partNumber')) {
      parts.set(Number(query.get('partNumber')), body);
      return void response.setHeader('etag', '"part"').end();
    }
    if (headers['if-none-match'] && existing) return reject([412, 'PreconditionFailed']);
    if (headers['if-match'] && existing && headers['if-match'] !== existing.etag)
      return reject([412, 'PreconditionFailed']);
    if (!existing && (headers['if-match'] || method === 'GET' || method === 'HEAD')) return reject([404, 'NoSuchKey']);
    if (method === 'DELETE') {
      if (!query.has('uploadId')) objects.delete(key);
      return void response.writeHead(204).end();
    }
    if (method === 'POST') {
      putObject(key, Buffer.concat([...parts].sort(([one], [other]) => one - other).map(([, part]) => part)));
      return void response.end('<CompleteMultipartUploadResult/>');
    }
    if (method === 'PUT') {
      const source = headers['x-amz-copy-source']?.toString().replace('orders/', '');
      putObject(key, source ? objects.get(source)!.body : body, headers['x-amz-meta-yardmaster-key']?.toString());
      return void response.end(source ? '<CopyObjectResult></CopyObjectResult>' : '');
    }
    response.writeHead(200, {
      etag: existing!.etag,
      'content-length': existing!.body.length,
      'last-modified': LAST_MODIFIED.toUTCString(),
      'x-amz-meta-yardmaster-key': existing!.deliveryKey ?? '',
    });
    response.end(existing!.body);
  });
  return {
    putObject,
    readObjects: () => Object.fromEntries([...objects].map(([key, { body }]) => [key, String(body)])),
    options: { endpoint: url, bucket: 'orders', accessKeyId: 'test', secretAccessKey: 'test', directory: 'box' },
  };
}
