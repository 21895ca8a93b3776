import { checkDefinition, findAgentConflict, getEndpointKey, parseProfile, type ProfileSpec } from '@yardmaster/engine';
import { DEFINITION_KINDS, getKindSpec, RequestError, type DefinitionKind } from '@yardmaster/protocol';
import type { DefinitionChange } from '@yardmaster/store';
import type { Services } from '../../http/services.ts';

/** Throws if another definition references the definition `name`, and would become invalid without it. */
export function assertUnused({ node, catalog }: Services, kind: DefinitionKind, name: string): void {
  const referringKinds = DEFINITION_KINDS.filter((other) => getKindSpec(other).references.includes(kind));
  if (referringKinds.length === 0) return;
  const library = catalog();
  const remaining = new Map<string, unknown>(library[`${kind}s`]);
  remaining.delete(name);
  const without = { ...library, [`${kind}s`]: remaining };
  const users = referringKinds
    .flatMap((other) => node.catalog.listDefinitions(other))
    .filter((user) => {
      const countErrors = (known: typeof library) =>
        checkDefinition(user.kind, user.source, { name: user.name, library: known }).problems.length;
      return user.source.includes(name) && countErrors(without) > countErrors(library);
    });
  if (users.length === 0) return;
  const names = users.map((user) => `"${user.name}"`).join(', ');
  throw new RequestError(409, `the ${kind} "${name}" is used by ${names}; change or delete that first`);
}

/** Of two enabled profiles with one HTTP endpoint, one would get the other's input, unless both claim theirs. */
export function assertUniqueEndpoints({ catalog }: Services, changes: DefinitionChange[]): void {
  const { profiles } = catalog();
  const changed = changes.filter(({ kind }) => kind === 'profile');
  const served = new Map<string | undefined, ProfileSpec[]>();
  const registerEndpoint = (spec: ProfileSpec): unknown =>
    served.set(getEndpointKey(spec), [...getEndpointProfiles(spec), spec]);
  const getEndpointProfiles = (spec: ProfileSpec): ProfileSpec[] => served.get(getEndpointKey(spec)) ?? [];
  for (const [name, { spec, policy, candidateProfiles }] of profiles) {
    if (
      spec &&
      getEndpointKey(spec) &&
      policy.enabled &&
      !candidateProfiles &&
      !changed.some((change) => change.name === name)
    )
      registerEndpoint(spec);
  }
  for (const change of changed) {
    const { name } = change;
    const saved = profiles.get(name);
    if (change.action === 'delete' || !(change.enabled ?? saved?.policy.enabled ?? true)) continue;
    const parsed = change.action === 'save' && change.source.includes('agent') && parseProfile(change.source, { name });
    const spec = change.action === 'switch' ? saved?.spec : parsed && !parsed.problems ? parsed.spec : undefined;
    if (!spec || !getEndpointKey(spec)) continue;
    const [conflict] = getEndpointProfiles(spec).flatMap((other) => findAgentConflict(spec, other) ?? []);
    if (conflict) throw new RequestError(409, `"${name}" ${conflict}`);
    registerEndpoint(spec);
  }
}
