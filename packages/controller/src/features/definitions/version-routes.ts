import { VERSIONED_KINDS } from '@yardmaster/api/contracts';
import { getKindSpec, RequestError, type DefinitionKind } from '@yardmaster/protocol';
import { createPage } from '../../http/paging.ts';
import { createNotFoundError } from '../../http/problems.ts';
import { expandRoutes, getExpectedVersion, type Routes } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { toIsoString } from '../../http/times.ts';
import { saveDrafts } from './changes.ts';
import { requireDefinition } from './lookup.ts';

const MAX_PAGE_BYTES = 64 * 1024 * 1024;

async function requireVersion({ store }: Services, kind: DefinitionKind, name: string, version: number | string) {
  const found =
    /^\d{1,15}$/.test(String(version)) && (await store.definitions.findVersion(kind, name, Number(version)));
  if (!found) throw new RequestError(404, `the ${kind} "${name}" has no version ${version}`);
  return { ...found, savedAt: toIsoString(found.savedAt) };
}

export const versionRoutes = {
  ...expandRoutes(VERSIONED_KINDS, (kind) => ({
    async 'GET /{kind}s/:name/versions'({ store, params: { name }, query }) {
      // Each version comes with its source, and those of a code table are large.
      const limit = Math.min(query.limit, Math.ceil(MAX_PAGE_BYTES / getKindSpec(kind).maxSourceBytes));
      const versions = await store.definitions.listVersions(kind, name, limit + 1, query.cursor);
      if (versions.length === 0 && query.cursor === undefined) throw createNotFoundError(kind, name);
      const views = versions.map((one) => ({ ...one, savedAt: toIsoString(one.savedAt) }));
      return createPage(views, limit, ({ version }) => version);
    },

    'GET /{kind}s/:name/versions/:version': (call) => requireVersion(call, kind, call.params.name, call.params.version),

    async 'POST /{kind}s/:name/rollback'(call) {
      const { name } = call.params;
      // Read before the first await, so that a save that commits meanwhile is not overwritten.
      const ifVersion = getExpectedVersion(call.request) ?? call.node.catalog.findDefinition(kind, name)?.version ?? 0;
      const targetVersion = call.body.version ?? requireDefinition(call, kind, name).version - 1;
      if (targetVersion === 0) throw new RequestError(409, `the ${kind} "${name}" has no earlier version`);
      const { source } = await requireVersion(call, kind, name, targetVersion);
      const draft = { kind, name, source, isRollback: true, ifVersion };
      const [saved] = await saveDrafts(call, [draft], { note: `, back to version ${targetVersion}` });
      return { name, version: saved!.version, result: saved!.result };
    },
  })),
} satisfies Partial<Routes>;
