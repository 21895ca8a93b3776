import type { Page } from '@yardmaster/api';
import type { DefinitionKind } from '@yardmaster/protocol';
import type { StoredDefinition } from '@yardmaster/store';
import { paginateByName, type PageQuery } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import type { Call } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';

export function requireDefinition(
  { node: { catalog } }: Services,
  kind: DefinitionKind,
  name: string,
): StoredDefinition {
  const found = catalog.findDefinition(kind, name);
  if (found) return found;
  throw createNotFoundError(
    kind,
    name,
    catalog.listDefinitions(kind).map((other) => other.name),
  );
}

export function listDefinitions<Item>(
  { node, query }: Call<PageQuery, unknown, never>,
  kind: DefinitionKind,
  toItem: (definition: StoredDefinition) => Item,
): Page<Item> {
  const { items, next } = paginateByName(node.catalog.listDefinitions(kind), query);
  return { items: items.map(toItem), next };
}
