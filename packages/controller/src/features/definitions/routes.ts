import type { DefinitionSummary } from '@yardmaster/api';
import { DEFAULT_LIST_KINDS, DEFAULT_VIEW_KINDS } from '@yardmaster/api/contracts';
import { parseConnection } from '@yardmaster/engine';
import { DEFINITION_KINDS, RequestError } from '@yardmaster/protocol';
import type { StoredDefinition } from '@yardmaster/store';
import { canViewData, expandRoutes, getExpectedVersion, type Routes } from '../../http/route.ts';
import { toIsoString } from '../../http/times.ts';
import { applyChanges, saveDrafts } from './changes.ts';
import { listDefinitions, requireDefinition } from './lookup.ts';
import { loadActivity, toProfileSummary } from './profile-summaries.ts';

function toDefinitionSummary({ name, version, author, savedAt }: StoredDefinition): DefinitionSummary {
  return { name, version, author, savedAt: toIsoString(savedAt) };
}

export const definitionRoutes = {
  ...expandRoutes(DEFAULT_LIST_KINDS, (kind) => ({
    'GET /{kind}s': (call) => listDefinitions(call, kind, toDefinitionSummary),
  })),

  'GET /connections': (call) =>
    listDefinitions(call, 'connection', (connection) => {
      const parsed = parseConnection(connection.source);
      return { ...toDefinitionSummary(connection), type: parsed.problems ? null : parsed.spec.type };
    }),

  ...expandRoutes(DEFAULT_VIEW_KINDS, (kind) => ({
    'GET /{kind}s/:name'(call) {
      const found = requireDefinition(call, kind, call.params.name);
      call.response.set('ETag', `"${found.version}"`);
      return { ...toDefinitionSummary(found), source: found.source };
    },
  })),

  ...expandRoutes(DEFINITION_KINDS, (kind) => ({
    async 'PUT /{kind}s/:name'(call) {
      const {
        params: { name },
        body,
        request,
        response,
      } = call;
      if (request.headers['if-match'] === '*' && !call.node.catalog.findDefinition(kind, name)) {
        throw new RequestError(412, `there is no ${kind} "${name}" to replace`);
      }
      const [saved] = await saveDrafts(call, [{ kind, name, source: body, ifVersion: getExpectedVersion(request) }]);
      const { version, result } = saved!;
      response.status(result === 'created' ? 201 : 200).set('ETag', `"${version}"`);
      return { name, version, result };
    },

    async 'DELETE /{kind}s/:name'(call) {
      const { name } = requireDefinition(call, kind, call.params.name);
      await applyChanges(call, [{ kind, name, action: 'delete', ifVersion: getExpectedVersion(call.request) }]);
    },
  })),

  'POST /apply': async (call) => ({
    results: await saveDrafts(call, call.body.definitions, { dryRun: call.body.dryRun }),
  }),

  async 'GET /profiles'(call) {
    const activity = await loadActivity(call);
    return listDefinitions(call, 'profile', (profile) =>
      toProfileSummary(call, profile, activity, canViewData(call.caller)),
    );
  },

  async 'GET /profiles/:name'(call) {
    const includeData = canViewData(call.caller);
    const activity = await loadActivity(call);
    const profile = requireDefinition(call, 'profile', call.params.name);
    call.response.set('ETag', `"${profile.version}"`);
    return { ...toProfileSummary(call, profile, activity, includeData), source: includeData ? profile.source : null };
  },

  ...expandRoutes(['enable', 'disable'], (action) => ({
    async 'POST /profiles/:name/{action}'(call) {
      const { name } = requireDefinition(call, 'profile', call.params.name);
      const [switched] = await applyChanges(call, [
        { kind: 'profile', name, action: 'switch', enabled: action === 'enable' },
      ]);
      return { name, version: switched!.version, result: switched!.result };
    },
  })),
} satisfies Partial<Routes>;
