import { DEFINITION_REGISTRY, type Json, getErrorMessage } from '@yardmaster/protocol';
import type { Library } from '../conversion/conversion.ts';
import { mergeConnectionOptions } from '../conversion/options.ts';
import type { AgentSpec } from './connector-options.ts';
import { type Issue, formatSuggestion } from './issues.ts';
import { type OptionPath, findStrings } from './option-text.ts';
import type { ProfileSpec } from './profile-schema.ts';

const REFERENCE_PATTERNS = [
  { kind: 'table', pattern: /(?<![\w.])lookup\(\s*['"]([\w-]+)['"]\s*,/g },
  { kind: 'module', pattern: /(?<![\w./])modules\.(\w+)\./g },
] as const;

/** Returns an issue for each definition that a profile references and `library` lacks. */
export function findMissingReferences(library: Library, { agent, steps, responses, keys }: ProfileSpec): Issue[] {
  const issues = [
    ...(agent ? findMissingConnection(library, agent, ['agent']) : []),
    ...findMissingStepConnections(library, steps, []),
    ...responses.flatMap((response, index) =>
      findMissingStepConnections(library, response.steps ?? [], ['responses', index]),
    ),
    ...responses.flatMap((response, index) => findMissingConnection(library, response, ['responses', index])),
  ];
  for (const [path, text] of findStrings({ agent, keys, steps, responses } as Json, [])) {
    for (const { kind, pattern } of REFERENCE_PATTERNS) {
      const sources = library[`${kind}s`];
      for (const [, name = ''] of text.matchAll(pattern)) {
        if (sources.has(name)) continue;
        issues.push({
          path,
          message: `there is no ${DEFINITION_REGISTRY[kind].noun} "${name}"${formatSuggestion(name, [...sources.keys()])}`,
        });
      }
    }
  }
  return issues;
}

function findMissingStepConnections(library: Library, steps: ProfileSpec['steps'], parentPath: OptionPath): Issue[] {
  return steps.flatMap(({ lookup, http }, index) => {
    const path = [...parentPath, 'steps', index];
    if (lookup) return findMissingConnection(library, { ...lookup, type: 'sql' }, [...path, 'lookup']);
    return http ? findMissingConnection(library, { ...http, type: 'http' }, [...path, 'http']) : [];
  });
}

function findMissingConnection(library: Library, connector: AgentSpec, path: OptionPath): Issue[] {
  try {
    mergeConnectionOptions(connector, library);
    return [];
  } catch (error) {
    return [{ path: [...path, 'connection'], message: getErrorMessage(error) }];
  }
}
