import { posix } from 'node:path';
import type { HeadObjectOutput, S3 } from '@aws-sdk/client-s3';
import { getErrorMessage } from '@yardmaster/protocol';
import { TargetError } from '../../connector.ts';
import { ignoreErrorCodes } from '../file-system.ts';
import { getProxyEnvironment } from '../../proxy.ts';
import { mentionsFullStorage, STORAGE_FULL } from '../storage-full.ts';
import { Semaphore } from '../../semaphore.ts';
import { toTlsSettings } from '../../tls.ts';
import type { S3Options } from './options.ts';

const MAX_CONCURRENT_REQUESTS = 32;

export const FORBIDDEN = '403';
export const NOT_FOUND = '404';
export const CONFLICT = '409';
export const PRECONDITION_FAILED = '412';
const NOT_IMPLEMENTED = '501';
const INSUFFICIENT_STORAGE = 507;
const UNAVAILABLE_STATUSES = new Set([502, 503, 504]);

/** The conditional headers of a request. */
export interface Condition {
  IfMatch?: string | undefined;
  IfNoneMatch?: string | undefined;
}

export const toObjectKey = (path: string): string => posix.resolve('/', path).slice(1);

export interface ObjectLocation {
  Bucket: string;
  Key: string;
}

/** One bucket, with a connection pool. An error response has its HTTP status as `code`. */
export class Bucket {
  readonly address: string;
  readonly #semaphore = new Semaphore(MAX_CONCURRENT_REQUESTS);
  /** The operations and conditional headers that the server has answered with 501. */
  readonly #unsupportedConditions = new Set<string>();
  #client: Promise<S3> | undefined;
  #closed = false;
  #lastConnectionError: TargetError | undefined;
  readonly #options: S3Options;

  constructor(options: S3Options) {
    this.#options = options;
    this.address = options.endpoint
      ? `${new URL(options.endpoint).origin}/${options.bucket}/`
      : `s3://${options.bucket}/`;
  }

  async request<T>(path: string, send: (s3: S3, location: ObjectLocation) => Promise<T>): Promise<T> {
    const knownError = this.#lastConnectionError;
    const s3 = await (this.#client ??= this.#open());
    return this.#semaphore.run(async () => {
      if (this.#closed) throw this.createConnectionError('the connection was closed');
      // Requests queued behind a connection error fail with it, instead of each timing out.
      if (this.#lastConnectionError && this.#lastConnectionError !== knownError) throw this.#lastConnectionError;
      return send(s3, { Bucket: this.#options.bucket, Key: toObjectKey(path) }).catch((error: unknown) => {
        const { name, $metadata } = error as Error & { $metadata?: { httpStatusCode?: number } };
        const status = $metadata?.httpStatusCode;
        if (status === undefined)
          throw (this.#lastConnectionError = this.createConnectionError(getErrorMessage(error)));
        // A response to HEAD has no body, and therefore no reason.
        const reason = getErrorMessage(error).startsWith('Unknown') ? '' : ` ${name}: ${getErrorMessage(error)}`;
        const responseError = new Error(`${this.address}${toObjectKey(path)} answered ${status}${reason}`);
        const isFull = status === INSUFFICIENT_STORAGE || mentionsFullStorage(reason);
        if (!isFull && UNAVAILABLE_STATUSES.has(status)) throw new TargetError(responseError.message, { down: true });
        throw Object.assign(responseError, { code: isFull ? STORAGE_FULL : status });
      });
    });
  }

  /** Calls `send` with `condition`, and again without if the server does not implement it, as Backblaze B2 does not. */
  async tryCondition<T>(
    operation: string,
    condition: Condition,
    send: (condition: Condition) => Promise<T>,
  ): Promise<T> {
    const feature = `${operation} ${Object.keys(condition).join()}`;
    if (!this.#unsupportedConditions.has(feature)) {
      try {
        return await send(condition);
      } catch (error) {
        ignoreErrorCodes(NOT_IMPLEMENTED)(error);
        this.#unsupportedConditions.add(feature);
      }
    }
    return send({});
  }

  resolvePath(path: string): Promise<string> {
    return Promise.resolve(`/${toObjectKey(path)}`);
  }

  head(path: string): Promise<HeadObjectOutput | undefined> {
    return this.request(path, (s3, location) => s3.headObject(location)).catch(ignoreErrorCodes(NOT_FOUND));
  }

  createConnectionError(cause: string): TargetError {
    return new TargetError(`${this.address}: ${cause}`, { down: true });
  }

  close(): void {
    this.#closed = true;
    this.#client?.then((s3) => s3.destroy()).catch(() => {});
  }

  async #open(): Promise<S3> {
    const { endpoint, region, pathStyle, tls, timeout } = this.#options;
    const credentials = this.#getCredentials();
    // Our version of the library is pinned, so its notice about later ones would only break the log's format.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    const { S3 } = await import('@aws-sdk/client-s3');
    const proxyEnv = getProxyEnvironment();
    return new S3({
      endpoint,
      region,
      credentials,
      forcePathStyle: pathStyle ?? endpoint !== undefined,
      maxAttempts: 1,
      // Many servers other than Amazon's refuse the newer checksums. The signature covers each body anyway.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: {
        connectionTimeout: timeout,
        socketTimeout: timeout,
        httpAgent: { proxyEnv },
        httpsAgent: { ...toTlsSettings(tls), proxyEnv },
      },
    });
  }

  #getCredentials(): { accessKeyId: string; secretAccessKey: string; sessionToken?: string } | undefined {
    const { accessKeyId, secretAccessKey, sessionToken, nodeCredentials } = this.#options;
    if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken };
    if (nodeCredentials) return undefined;
    const hint = 'set "accessKeyId" and "secretAccessKey", or "nodeCredentials: true"';
    throw new TargetError(`${this.address} needs credentials: ${hint}`, { permanent: true });
  }
}
