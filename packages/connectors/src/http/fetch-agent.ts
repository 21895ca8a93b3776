import { createHash } from 'node:crypto';
import { type Chunks, INLINE_PAYLOAD_BYTES } from '@yardmaster/protocol';
import { z } from 'zod';
import { type Agent, type AgentContext, TargetError } from '../connector.ts';
import { loadTickCursor } from '../tick-cursor.ts';
import { sleepUnlessAborted, scheduleOptions, generateTicks } from '../schedule.ts';
import { type IncomingResponse, assertDecoded, discardBody, getHeader, readLimitedBody } from './incoming-response.ts';
import { HttpClient } from './client.ts';
import { httpConnection } from './connection.ts';
import { requestShape } from './options.ts';
import { getNextLink, pagingOptions, readPage } from './paging.ts';
import { addQuery, parseHttpUrl, buildTargetUrl } from './url.ts';

const MAX_PAGE_BYTES = 16 * 1024 * 1024;

const options = z
  .strictObject({
    ...requestShape,
    method: z.enum(['GET', 'POST']).default('GET').describe('The method.'),
    body: z.string().optional().describe('The body of a `POST`. It is sent as JSON unless `headers` says otherwise.'),
    ...scheduleOptions,
    paging: pagingOptions.optional().describe('How to reach the next page. Each page is one job.'),
    maxPages: z.int().min(1).default(10_000).describe('The maximum number of pages per tick.'),
  })
  .refine(({ schedule, every }) => (schedule === undefined) !== (every === undefined), {
    error: 'set either "schedule" or "every"',
  })
  .refine(({ method, body }) => method === 'POST' || body === undefined, {
    path: ['body'],
    error: 'needs "method: POST"',
  });

type Options = z.output<typeof options>;

/** Saved with each page's job, so that a new leader resumes at the next page. Without `next`, the tick is done. */
type Progress = { tick: number; pages: number; next?: string; request?: string };

export const fetchAgent: Agent<typeof options> = {
  type: 'fetch',
  description: 'Polls a web service on a schedule, and creates a job for each page of its response.',
  options,
  connection: httpConnection,
  async run(options, context) {
    const client = new HttpClient(options);
    const request = createHash('sha256')
      .update(JSON.stringify([buildTargetUrl(options), options.body, options.paging]))
      .digest('hex');
    try {
      const saved = (await loadTickCursor(options, context)) as Partial<Progress>;
      if (saved.next !== undefined && saved.request === request)
        await fetchPages(client, options, context, saved as Progress);
      for await (const tick of generateTicks(options, context, saved.tick)) {
        await fetchPages(client, options, context, { tick, pages: 0, request });
      }
    } catch (error) {
      if (!context.signal.aborted) throw error;
    } finally {
      await client.close();
    }
  },
};

async function fetchPages(client: HttpClient, options: Options, context: AgentContext, start: Progress): Promise<void> {
  const { paging } = options;
  const scheduledAt = new Date(start.tick).toISOString();
  const requestedPositions = new Set<string | undefined>();
  let { next: position = paging && 'start' in paging ? String(paging.start) : undefined, ...progress } = start;
  /** Drops the saved position and throws `error`. The next tick starts at the first page. */
  const abortTick = async (error: Error): Promise<never> => {
    if (progress.pages > 0) await context.saveCursor(progress);
    throw error;
  };
  let previous: Uint8Array | Chunks | undefined;
  do {
    if (requestedPositions.has(position))
      await abortTick(new Error(`Page ${progress.pages} leads back to an earlier page; check "paging"`));
    if (progress.pages >= options.maxPages)
      await abortTick(new Error(`There are more than ${options.maxPages} pages ("maxPages")`));
    requestedPositions.add(position);
    const { response, url } = await requestPage(client, options, context, position).catch((error: Error) =>
      error instanceof TargetError && error.advice.permanent ? abortTick(error) : Promise.reject(error),
    );
    try {
      const { body, next } = await readPageBody(response, options, position);
      if (body instanceof Buffer && previous instanceof Buffer && body.equals(previous)) {
        await abortTick(new Error(`Page ${progress.pages + 1} is the same as the one before; check "paging"`));
      }
      previous = body;
      position = next !== undefined && paging && !('param' in paging) ? (parseHttpUrl(next, url)?.href ?? next) : next;
      progress = { ...progress, pages: progress.pages + 1 };
      const cursor = position === undefined ? progress : { ...progress, next: position };
      const name = getInputName(url, context.profile, paging && progress.pages);
      if (body)
        await context.submit({
          body,
          info: { name, contentType: getHeader(response, 'content-type'), scheduledAt },
          cursor,
        });
      else await context.saveCursor(cursor);
    } finally {
      discardBody(response);
    }
  } while (position !== undefined);
  context.problem(null);
}

async function requestPage(
  client: HttpClient,
  options: Options,
  context: AgentContext,
  position: string | undefined,
): ReturnType<HttpClient['send']> {
  const { paging, method, body } = options;
  const configuredUrl = buildTargetUrl(options);
  let url: URL | undefined = configuredUrl;
  if (position !== undefined && paging && 'param' in paging) addQuery(url, { [paging.param]: position });
  else if (position !== undefined) url = parseHttpUrl(position);
  if (!url) throw new TargetError("The next page's address is not a URL", { permanent: true });
  try {
    return await client.send({
      method,
      url,
      configuredUrl,
      headers: body === undefined ? {} : { 'content-type': 'application/json' },
      privateHeaders: options.headers,
      body: body === undefined ? undefined : Buffer.from(body),
      signal: context.signal,
    });
  } catch (error) {
    // The agent's restart backoff ignores `Retry-After`, so wait here.
    if (error instanceof TargetError && error.advice.retryAfterMs) {
      context.problem(error.message);
      await sleepUnlessAborted(error.advice.retryAfterMs, context.signal);
    }
    throw error;
  }
}

/** Buffers a page only if it is small, or if its JSON contains the next position. */
async function readPageBody(
  response: IncomingResponse,
  { paging }: Options,
  position: string | undefined,
): Promise<{ body?: Uint8Array | Chunks; next?: string }> {
  if (response.statusCode === 204) return {};
  if (!paging || paging.type === 'link') {
    assertDecoded(response);
    const isSmall = Number(getHeader(response, 'content-length')) <= INLINE_PAYLOAD_BYTES;
    const body = isSmall ? (await readLimitedBody(response, INLINE_PAYLOAD_BYTES)).bytes : response.body;
    return { body, next: paging && getNextLink(response) };
  }
  const { bytes, isComplete } = await readLimitedBody(response, MAX_PAGE_BYTES);
  if (!isComplete) throw new Error(`A page has more than ${MAX_PAGE_BYTES} bytes; ask for smaller pages`);
  const { empty, next } = readPage(paging, bytes, position);
  return { body: empty ? undefined : bytes, next };
}

/** Uses the last path segment only if it looks like a file name, since it could be a secret. */
function getInputName(url: URL, profile: string, page: number | undefined): string {
  const [, stem = profile, extension = ''] = /\/([\w.-]+)(\.[a-z\d]{1,7})$/i.exec(url.pathname) ?? [];
  return `${stem}${page === undefined ? '' : `-${page}`}${extension}`;
}
