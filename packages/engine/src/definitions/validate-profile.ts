import { formats } from '@yardmaster/formats';
import { checkExpression, checkTemplate, compileExpression, compileTemplate, type UsageMap } from '@yardmaster/profile';
import { AGENT_PART, type Json, getErrorMessage } from '@yardmaster/protocol';
import {
  isForEach,
  getConnectorOptions,
  canReply,
  isProfileResponse,
  getResponseIds,
  findResponseConnector,
  type ResponseSpec,
  getResponseTemplates,
} from './connector-options.ts';
import { BYTES, findFormat, usesCounters } from './format-options.ts';
import { validateInputOptions } from './validate-input-options.ts';
import { type Issue, formatSuggestion } from './issues.ts';
import { validateOperations } from './operations-schema.ts';
import { hasStepCapability } from './step-schema.ts';
import {
  CONDITION_NAMES,
  findEscape,
  type OptionPath,
  hasDataPlaceholder,
  ORDER_BY_NAMES,
  TEMPLATE_NAMES,
  findTemplates,
} from './option-text.ts';
import { createResponseProfile, type ProfileSpec } from './profile-schema.ts';
import { isWaitResponse } from './wait-options.ts';

const EMPTY_LIBRARY = { tables: new Map(), modules: new Map() };

/** Validates the constraints between the sections of a profile, which their schemas cannot check. */
export function validateProfile(spec: ProfileSpec): Issue[] {
  return [
    ...validateFormats(spec),
    ...validateAgent(spec),
    ...validateInputOptions(spec),
    ...validateOperations(spec),
    ...validateOrderBy(spec),
    ...spec.responses.flatMap((response, index) => [...validateResponse(spec, response, index)]),
  ];
}

/** Validates options that accept no data. They may still reference secrets. */
export function validateStaticOptions(options: Json | undefined, parentPath: OptionPath): Issue[] {
  return findTemplates(options, parentPath)
    .filter(([, text]) => hasDataPlaceholder(text))
    .map(([path]) => ({ path, message: 'this option cannot hold data; only ${secrets.NAME} can be used in it' }));
}

function* validateFormats(spec: ProfileSpec): Iterable<Issue> {
  const { read, write, steps, rejects, acknowledge, responses } = spec;
  const reads = read !== undefined && read.format !== BYTES;
  const writes = write !== undefined && write.format !== BYTES;
  const splits = responses.some((response) => isForEach(response) && !response.write);
  const needsRecords = responses.some(({ type }) => findResponseConnector(type)?.readsRecords);
  if (!reads && (writes || splits || needsRecords || rejects || steps.length > 0)) {
    yield { path: ['read', 'format'], message: 'this profile works on records, so it needs a format that has them' };
  } else if (!writes && (splits || rejects || steps.some((step) => !('validate' in step)))) {
    yield { path: ['write', 'format'], message: 'the input would pass through unchanged; name a format with records' };
  }
  if (acknowledge && !findFormat(read?.format)?.acknowledges) {
    const names = formats.filter(({ acknowledges }) => acknowledges).map(({ name }) => name);
    yield { path: ['acknowledge'], message: `only a profile that reads ${names.join(' or ')} can acknowledge` };
  }
  // A job that resumes after its conversion restarts its counter ordinals, so no other output may have used them.
  if (splits && usesCounters(write) && (responses.length > 1 || acknowledge || canReply(spec.agent))) {
    const message = 'control numbers could repeat beside other output; write json here, and EDI in the next profile';
    yield { path: ['responses', responses.findIndex(isForEach), 'each'], message };
  }
  for (const [side, formatSpec] of [['read', read] as const, ['write', write] as const]) {
    const { format, wrapper: _wrapper, ...options } = formatSpec ?? {};
    try {
      findFormat(format)?.[side === 'read' ? 'reader' : 'writer'](options);
    } catch (error) {
      yield { path: [side], message: getErrorMessage(error) };
    }
  }
}

function* validateOrderBy({ orderBy }: ProfileSpec): Iterable<Issue> {
  if (orderBy === undefined) return;
  const error = checkExpression(orderBy, ORDER_BY_NAMES);
  const usesRecords = error && !checkExpression(orderBy, [...ORDER_BY_NAMES, 'record', 'records']);
  const message = usesRecords
    ? 'the key is needed before the input is read, so it cannot come from a record; use "input", or let an earlier profile pass it on in "vars"'
    : error;
  if (message) yield { path: ['orderBy'], message };
}

function* validateAgent(spec: ProfileSpec): Iterable<Issue> {
  if (!canReply(spec.agent)) return yield* validateStaticOptions(spec.agent as Json | undefined, ['agent']);
  const { reply, ...options } = spec.agent;
  yield* validateStaticOptions(options as Json, ['agent']);
  for (const [path, text] of findTemplates(reply, ['agent', 'reply']))
    yield* validateTemplate({ spec, earlierIds: [] }, text, path);
}

/** What the expressions of one response or reply can reference. */
interface ExpressionScope {
  spec: ProfileSpec;
  /** The ids of the preceding responses. */
  earlierIds: string[];
  each?: boolean;
}

function* validateResponse(profile: ProfileSpec, response: ResponseSpec, index: number): Iterable<Issue> {
  const parentPath = ['responses', index];
  const earlierIds = getResponseIds(profile.responses.slice(0, index + 1));
  const id = earlierIds.pop()!;
  if (id === AGENT_PART || earlierIds.includes(id)) {
    yield { path: [...parentPath, 'id'], message: `the id "${id}" is taken; give this response another` };
  }
  const responseSpec = createResponseProfile(profile, response);
  if (responseSpec?.write?.format === BYTES) {
    yield {
      path: [...parentPath, 'write'],
      message: "a response's own output is made of records; name a format that has them",
    };
  } else if (responseSpec) {
    for (const issue of validateFormats(responseSpec)) yield { ...issue, path: [...parentPath, 'write'] };
  }
  const spec = responseSpec ? { ...responseSpec, steps: [...profile.steps, ...responseSpec.steps] } : profile;
  const scope = { spec, earlierIds, each: isForEach(response) };
  if (response.when !== undefined) yield* validateExpression(scope, response.when, [...parentPath, 'when']);
  if (isProfileResponse(response)) {
    for (const [name, source] of Object.entries(response.vars ?? {})) {
      yield* validateExpression(scope, source, [...parentPath, 'vars', name]);
    }
    return yield* validateTemplate(scope, response.delay ?? '', [...parentPath, 'delay'], CONDITION_NAMES);
  }
  const templates = getResponseTemplates(response);
  for (const [path, text] of findTemplates(getConnectorOptions(response) as Json)) {
    const optionPath = [...parentPath, ...path];
    if (isWaitResponse(response) && /\$\{[^}]*(?<![\w.])secrets\b/.test(text))
      yield { path: optionPath, message: 'people and other profiles see this option, so it cannot hold a secret' };
    yield* findEscape(templates, path)
      ? validateTemplate(scope, text, optionPath)
      : validateStaticOptions(text, optionPath);
  }
}

function* validateExpression(scope: ExpressionScope, source: string, path: OptionPath): Iterable<Issue> {
  const message =
    checkExpression(source, CONDITION_NAMES) ??
    findScopeError(scope, compileExpression(source, CONDITION_NAMES, EMPTY_LIBRARY).uses);
  if (message) yield { path, message };
}

function* validateTemplate(
  scope: ExpressionScope,
  text: string,
  path: OptionPath,
  names = TEMPLATE_NAMES,
): Iterable<Issue> {
  const message = checkTemplate(text, names) ?? findScopeError(scope, compileTemplate(text, names, EMPTY_LIBRARY).uses);
  if (message) yield { path, message };
}

function findScopeError({ spec, earlierIds, each = false }: ExpressionScope, uses: UsageMap): string | undefined {
  if (uses.has('responses') && earlierIds.length === 0) return 'no response comes before this';
  const unknown = [...(uses.get('responses')?.members ?? [])].find((id) => !earlierIds.includes(id));
  if (unknown !== undefined)
    return `no earlier response has the id "${unknown}"${formatSuggestion(unknown, earlierIds)}`;
  return findRecordUseError(spec, uses, each);
}

/** Returns an error message if an expression references a `record` or `records` that is not available. */
function findRecordUseError({ read, steps }: ProfileSpec, uses: UsageMap, each: boolean): string | undefined {
  if (!uses.has('record') && !uses.has('records')) return undefined;
  if (!read || read.format === BYTES)
    return 'there are no records, since the profile has no "read" format; add one, as in read: { format: json }';
  if (each || !uses.has('record')) return undefined;
  const readsDocument = (read.format === 'json' || read.format === 'xml') && read.records === undefined;
  return readsDocument && !hasStepCapability(steps, 'splits')
    ? undefined
    : 'there may be several records here, so "record" would be a guess; use "records", or chain to a profile with "each: true"';
}
