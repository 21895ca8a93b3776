import {
  listDeferredProfiles,
  checkDefinition,
  isProfileResponse,
  loadPlugins,
  type ProfileSpec,
} from '@yardmaster/engine';
import { findClosestMatch } from '@yardmaster/protocol';
import { findDefinitions } from '../definitions.ts';
import type { VariableOptions } from '../variables/options.ts';
import { describeProblems, createLocalLibrary } from './profile-file.ts';

/** Prints the errors of the definitions in `paths`. Resolves with true if there are none. */
export async function checkDefinitions(paths: string[], variableOptions: VariableOptions): Promise<boolean> {
  await loadPlugins();
  const definitions = await findDefinitions(paths, variableOptions);
  const library = createLocalLibrary(definitions);
  const profiles = definitions.filter(({ kind }) => kind === 'profile').map(({ name }) => name);
  if (definitions.length === 0) throw new Error(`there are no profiles in ${paths.join(', ')}`);

  let invalidCount = 0;
  for (const { kind, name, file, source } of definitions) {
    const { problems, profile } = checkDefinition(kind, source, { name, library });
    if (problems.length > 0) {
      invalidCount++;
      console.error(describeProblems(file, problems));
    } else if (profile) {
      // An unknown profile may exist in the cluster, so warn only about a likely typo.
      for (const next of getChainedProfiles(profile)) {
        const suggestion = profiles.includes(next)
          ? undefined
          : findClosestMatch(
              next,
              profiles.filter((other) => other !== name),
            );
        if (suggestion)
          console.error(`${file}: warning: no profile here is named "${next}"; did you mean "${suggestion}"?`);
      }
    }
  }
  const files = `${definitions.length} ${definitions.length === 1 ? 'file' : 'files'}`;
  console.log(invalidCount > 0 ? `Checked ${files}: ${invalidCount} with problems.` : `Checked ${files}: no problems.`);
  return invalidCount === 0;
}

function getChainedProfiles({ responses, rejects, acknowledge }: ProfileSpec): string[] {
  return [...responses.filter(isProfileResponse), rejects, acknowledge]
    .flatMap((link) => link?.profile ?? [])
    .concat(responses.flatMap(listDeferredProfiles));
}
