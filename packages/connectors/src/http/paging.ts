import { isDecimal, parseJson } from '@yardmaster/formats';
import { getErrorMessage } from '@yardmaster/protocol';
import { z } from 'zod';
import { type IncomingResponse, getHeader } from './incoming-response.ts';

const items = z
  .string()
  .describe('Where the page has its list, such as `data.items`. A page with an empty list makes no job.');
const next = z.string().min(1);
const more = z.string().optional().describe('A field that is `false` on the last page, such as `has_more`.');

export const pagingOptions = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('link').describe('Follows the `Link` header with `rel="next"`.') }),
  z.strictObject({
    type: z.literal('url').describe("Follows a URL in the page's JSON."),
    next: next.describe('The field that holds the next URL, such as `links.next` or `@odata.nextLink`.'),
    items: items.optional(),
  }),
  z.strictObject({
    type: z.literal('cursor').describe("Sends a value from the page's JSON in the next query."),
    next: next.describe(
      'The field that holds the value, such as `meta.cursor`. `data.-1.id` is the id of the last item.',
    ),
    param: z.string().default('cursor').describe('The query parameter that takes it.'),
    items: items.optional(),
    more,
  }),
  z.strictObject({
    type: z.literal('page').describe('Counts pages until one is empty.'),
    param: z.string().default('page').describe('The query parameter that takes the number.'),
    start: z.int().min(0).default(1).describe("The first page's number."),
    items: items.default(''),
    more,
  }),
  z.strictObject({
    type: z.literal('offset').describe('Counts items until a page is empty.'),
    param: z.string().default('offset').describe('The query parameter that takes the count.'),
    start: z.int().min(0).default(0).describe("The first item's number."),
    items: items.default(''),
    more,
  }),
]);

export type Paging = z.output<typeof pagingOptions>;

/** The URL after `rel="next"` in a `Link` header (RFC 8288). */
export function getNextLink(response: IncomingResponse): string | undefined {
  for (const [, url, params = ''] of (getHeader(response, 'link') ?? '').matchAll(/<([^<>]*)>((?:"[^"]*"|[^",<])*)/g)) {
    const [, inQuotes, bare] = /;\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))/i.exec(params) ?? [];
    if ((inQuotes ?? bare)?.toLowerCase().split(/\s+/).includes('next')) return url;
  }
  return undefined;
}

/** A key may have dots of its own, as `@odata.nextLink` does. */
function getField(value: unknown, path: string): unknown {
  if (path === '') return value;
  if (typeof value !== 'object' || value === null) return undefined;
  const [first = '', ...rest] = Object.hasOwn(value, path) ? [path] : path.split('.');
  if (Array.isArray(value))
    return /^-?\d+$/.test(first) ? getField(value.at(Number(first)), rest.join('.')) : undefined;
  return Object.hasOwn(value, first) ? getField((value as Record<string, unknown>)[first], rest.join('.')) : undefined;
}

/** Parses a page. `position` selected this page, and `next` selects the following: a URL, a cursor or a number. */
export function readPage(
  paging: Exclude<Paging, { type: 'link' }>,
  bytes: Buffer,
  position: string | undefined,
): { empty: boolean; next: string | undefined } {
  let page: unknown;
  try {
    page = parseJson(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new Error(`Paging needs JSON, and the page is not: ${getErrorMessage(error)}`);
  }
  const list = paging.items === undefined ? undefined : getField(page, paging.items);
  if (paging.items !== undefined && !Array.isArray(list)) {
    throw new Error(`The page has no list ${paging.items ? `at "${paging.items}"` : 'at its top'}; set "paging.items"`);
  }
  const itemCount = (list as unknown[] | undefined)?.length;
  const empty = itemCount === 0;
  if ('more' in paging && paging.more && getField(page, paging.more) === false) return { empty, next: undefined };
  if (paging.type === 'page' || paging.type === 'offset') {
    return { empty, next: empty ? undefined : String(Number(position) + (paging.type === 'page' ? 1 : itemCount!)) };
  }
  const next = getField(page, paging.next) ?? '';
  if (isDecimal(next)) return { empty, next: next.toFixed() };
  if (typeof next === 'string' || typeof next === 'number') return { empty, next: String(next) || undefined };
  if (next === false) return { empty, next: undefined };
  throw new Error(`The page's field "${paging.next}" is neither text nor a number`);
}
