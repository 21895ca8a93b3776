import type { Page } from '@yardmaster/api';

export interface PageQuery {
  limit: number;
  cursor?: string;
}

/** `items` has more than `pageSize` entries if there is a next page. */
export function createPage<Item>(
  items: Item[],
  pageSize: number,
  getCursor: (item: Item) => string | number,
): Page<Item> {
  return {
    items: items.slice(0, pageSize),
    next: items.length > pageSize ? String(getCursor(items[pageSize - 1]!)) : null,
  };
}

export function paginateByName<Item extends { name: string }>(all: Item[], query: PageQuery): Page<Item> {
  const rest = all.filter(({ name }) => name > (query.cursor ?? '')).sort((a, b) => (a.name < b.name ? -1 : 1));
  return createPage(rest, query.limit, ({ name }) => name);
}
