import type { ApplyRequest, ApplyResult, SourceProblem } from '@yardmaster/api';
import { checkDefinition, definitionName, type Library } from '@yardmaster/engine';
import { createLibrary, getKindSpec, RequestError } from '@yardmaster/protocol';
import type { ChangeResult, DefinitionChange, StoredDefinition } from '@yardmaster/store';
import { isScalar, LineCounter, parseDocument } from 'yaml';
import { changeDefinitions } from './revisions.ts';
import { InvalidDefinitionsError, parseRequestValue } from '../../http/problems.ts';
import type { Call } from '../../http/route.ts';
import type { Services } from '../../http/services.ts';
import { assertUnused, assertUniqueEndpoints } from './dependents.ts';
import { createSwitchMover } from '../blocking/switch-moves.ts';

type Draft = ApplyRequest['definitions'][number] & { isRollback?: boolean };
type Result = ApplyResult['results'][number];
type ChangeCall = Call<unknown, unknown, never>;

const KIB = 1024;
const MAX_INLINE_CHECK_LENGTH = 64 * KIB;

/** Returns the text and location of the top-level scalar `key`. `source` must be valid YAML. */
function findTopLevelScalar(
  source: string,
  key: string,
): (Omit<SourceProblem, 'message'> & { text: string }) | undefined {
  const lineCounter = new LineCounter();
  const node = parseDocument(source, { schema: 'failsafe', lineCounter }).get(key, true);
  if (!isScalar(node)) return undefined;
  const { line, col } = lineCounter.linePos(node.range![0]);
  return { line, column: col, text: String(node.value) };
}

export async function validateSource(
  { authoring, catalog }: Services,
  { kind, source, name }: Omit<Draft, 'name'> & { name?: string },
  library: Library = catalog(),
): Promise<SourceProblem[]> {
  const createSourceError = (message: string) => [{ line: 1, column: 1, message }];
  const { maxSourceBytes, references, language } = getKindSpec(kind);
  if (Buffer.byteLength(source) > maxSourceBytes)
    return createSourceError(`a ${kind} may have ${maxSourceBytes / KIB} KiB`);
  if (source === '') return createSourceError('it is empty');
  if (source.includes('\0')) return createSourceError('it holds a NUL character; save it again as UTF-8');
  const check = [
    kind,
    source,
    { name: name ?? 'unnamed', library: references.length > 0 ? library : undefined },
  ] as const;
  // Validation runs no user code, but a large source would block dispatch.
  const { problems } =
    source.length > MAX_INLINE_CHECK_LENGTH
      ? await authoring.call('checkDefinition', ...check)
      : checkDefinition(...check);
  if (problems.length > 0 || name === undefined || language !== 'yaml') return problems;
  const { text = name, line = 1, column = 1 } = findTopLevelScalar(source, 'name') ?? {};
  return text === name ? [] : [{ line, column, message: `the name is "${text}" here, but it is saved as "${name}"` }];
}

/**
 * A save sets the profile's switch only if it edits `enabled`. Any other leaves the switch as an admin set it.
 * Adding `enabled: true` is such an edit, unless a rollback brings that line back.
 */
function getEnabledChange(
  { kind, source, isRollback }: Draft,
  saved: StoredDefinition | undefined,
): boolean | undefined {
  if (kind !== 'profile') return undefined;
  const [now, before] = [source, saved?.source ?? ''].map((text) =>
    findTopLevelScalar(text, 'enabled')?.text.toLowerCase(),
  );
  if (now === before) return undefined;
  if (now === 'false' || before === 'false') return now !== 'false';
  return now === undefined || isRollback ? undefined : true;
}

function predictResult(draft: Draft, saved: StoredDefinition | undefined): Result {
  const { kind, name, source } = draft;
  if (!saved) return { kind, name, version: 0, result: 'created' };
  const { version } = saved;
  if (getKindSpec(kind).isSecret) return { kind, name, version, result: 'changed' };
  return source === saved.source
    ? { kind, name, version, result: 'unchanged' }
    : { kind, name, version, result: 'changed', before: saved.source };
}

/** Applies the changes and their audit entries atomically. Resolves once they are live. */
export function applyChanges(
  call: ChangeCall,
  changes: DefinitionChange[],
  note = '',
  revalidate?: () => Promise<void>,
): Promise<ChangeResult[]> {
  const { leader, caller } = call;
  async function validate(): Promise<void> {
    await revalidate?.();
    for (const { action, kind, name } of changes) if (action === 'delete') assertUnused(call, kind, name);
    assertUniqueEndpoints(call, changes);
  }
  return changeDefinitions(leader, caller.actor, changes, validate, (appliedChange, { kind, name, version }) => {
    const verb =
      appliedChange.action !== 'switch' ? appliedChange.action : appliedChange.enabled ? 'enable' : 'disable';
    const { actor, address } = caller;
    return { actor, address, action: `${kind}.${verb}`, subject: name, detail: `version ${version}${note}` };
  });
}

/** Checks each draft against the library as it will be once all of them are saved. */
async function validateDrafts(call: ChangeCall, drafts: Draft[]): Promise<void> {
  const library = createLibrary((kind) => {
    if (getKindSpec(kind).isSecret) return [];
    const sources = new Map(call.catalog()[`${kind}s`]);
    for (const draft of drafts) if (draft.kind === kind) sources.set(draft.name, draft.source);
    return sources;
  });

  const titles = new Set<string>();
  const problems: InvalidDefinitionsError['problems'] = [];
  for (const draft of drafts) {
    const { kind, name } = draft;
    const definition = `${kind}/${parseRequestValue(definitionName, name, `the name of the ${kind} "${name}"`)}`;
    if (titles.has(definition)) throw new RequestError(400, `the ${kind} "${name}" is given twice`);
    titles.add(definition);
    problems.push(...(await validateSource(call, draft, library)).map((problem) => ({ definition, ...problem })));
    // Yields to the event loop, so that a large batch does not block heartbeats and dispatch.
    await new Promise(setImmediate);
  }
  if (problems.length > 0) throw new InvalidDefinitionsError(problems);
}

export async function saveDrafts(
  call: ChangeCall,
  drafts: Draft[],
  { dryRun = false, note = '' } = {},
): Promise<Result[]> {
  const { revision } = call.catalog();
  await validateDrafts(call, drafts);
  // A definition that a draft references may be deleted before its commit.
  const revalidate = async (): Promise<void> => {
    if (call.catalog().revision !== revision) await validateDrafts(call, drafts);
  };

  const saved = ({ kind, name }: Draft) => call.node.catalog.findDefinition(kind, name);
  const changes = drafts.map((draft) => ({
    ...draft,
    action: 'save' as const,
    enabled: getEnabledChange(draft, saved(draft)),
    moveSwitches: draft.kind === 'profile' ? createSwitchMover(draft.name, draft.source) : undefined,
  }));
  if (!dryRun) return applyChanges(call, changes, note, revalidate);
  assertUniqueEndpoints(call, changes);
  return drafts.map((draft) => predictResult(draft, saved(draft)));
}
