import { getErrorMessage } from '@yardmaster/protocol';
import { findDefinitions } from '../definitions.ts';
import type { VariableOptions } from '../variables/options.ts';
import { ProfileThread } from './profile-thread.ts';

/** Runs the tests of the profiles in `paths`. Resolves with true if all passed. */
export async function testProfiles(paths: string[], variableOptions: VariableOptions): Promise<boolean> {
  const thread = new ProfileThread();
  let passedCount = 0;
  let failedCount = 0;
  function reportFailure(title: string, lines: string[]): void {
    failedCount++;
    console.log(`FAIL  ${title}\n${lines.join('\n').replace(/^/gm, '      ')}`);
  }

  try {
    for (const { kind, file } of await findDefinitions(paths, variableOptions)) {
      if (kind !== 'profile') continue;
      await thread
        .serve({ type: 'test', profile: file, variableOptions }, (event) => {
          if (event.type !== 'tested') return;
          const { name, failure, logs } = event.result;
          if (failure !== undefined)
            return reportFailure(`${file}: ${name}`, [failure, ...logs.map((line) => `log: ${line}`)]);
          passedCount++;
          console.log(`ok    ${file}: ${name}`);
        })
        .catch((error: unknown) => reportFailure(file, [getErrorMessage(error)]));
    }
  } finally {
    thread.close();
  }
  if (passedCount + failedCount === 0) throw new Error(`no profile in ${paths.join(', ')} has "tests"`);
  console.log(`\n${passedCount} passed, ${failedCount} failed`);
  return failedCount === 0;
}
