import { type Library, parseProfile, type Problem, type ProfileSpec } from '@yardmaster/engine';
import { createLibrary } from '@yardmaster/protocol';
import { dirname } from 'node:path';
import { type DefinitionFile, findDefinitions } from '../definitions.ts';
import type { VariableOptions } from '../variables/options.ts';

const SECRET_PREFIX = 'SECRET_';

/** Secrets come from `SECRET_*` environment variables, since there is no cluster. */
export function createLocalLibrary(definitions: readonly DefinitionFile[]): Library {
  return createLibrary((kind) =>
    kind === 'secret'
      ? Object.entries(process.env).flatMap(([name, value = '']) =>
          name.startsWith(SECRET_PREFIX) ? [[name.slice(SECRET_PREFIX.length), value] as const] : [],
        )
      : definitions.filter((definition) => definition.kind === kind).map(({ name, source }) => [name, source]),
  );
}

/** Formats each problem as `file:line:column: message`, which editors turn into a link. */
export function describeProblems(file: string, problems: readonly Problem[]): string {
  return problems.map(({ line, column, message }) => `${file}:${line}:${column}: ${message}`).join('\n');
}

/** Parses the profile in `file`, and loads the library from the directories next to it. */
export async function loadProfile(
  file: string,
  variableOptions: VariableOptions,
): Promise<{ spec: ProfileSpec; library: Library }> {
  const definitions = await findDefinitions([file], variableOptions);
  const profile = definitions.find((definition) => definition.kind === 'profile' && definition.file === file);
  if (!profile) throw new Error(`${file} is not a profile's file`);
  const parsed = parseProfile(profile.source, { name: 'unnamed' });
  if (parsed.problems) throw new Error(describeProblems(file, parsed.problems));
  const hasCallStep = parsed.spec.steps.some((step) => 'call' in step);
  return {
    spec: parsed.spec,
    library: {
      ...createLocalLibrary(definitions),
      profiles: hasCallStep ? await loadSiblingProfiles(file, variableOptions) : undefined,
    },
  };
}

/** Loads the profiles in the directory of `file`, as the targets of `call` steps. */
async function loadSiblingProfiles(file: string, variableOptions: VariableOptions): Promise<Library['profiles']> {
  const profiles = (await findDefinitions([dirname(file)], variableOptions)).filter(({ kind }) => kind === 'profile');
  return new Map(
    profiles.map(({ name, source }) => {
      const parsed = parseProfile(source, { name });
      return [name, { spec: parsed.problems ? undefined : parsed.spec }];
    }),
  );
}
