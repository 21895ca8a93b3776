import { checkExpression, compileExpression } from '@yardmaster/profile';
import { findListeningAgent } from './connector-options.ts';
import { CLAIM_NAMES, DUPLICATE_KEY_NAMES } from './input-options.ts';
import { BYTES } from './format-options.ts';
import type { Issue } from './issues.ts';
import type { ProfileSpec } from './profile-schema.ts';
import { getSharedSourceName } from './source-name.ts';

const EMPTY_LIBRARY = { tables: new Map(), modules: new Map() };

/** Validates `claim` and `duplicates`. */
export function* validateInputOptions({ agent, read, claim, duplicates }: ProfileSpec): Iterable<Issue> {
  function* validateExpression(source: string | undefined, names: string[], path: string[]): Iterable<Issue> {
    if (source === undefined) return;
    const message = checkExpression(source, names);
    if (message) return yield { path, message };
    const { uses } = compileExpression(source, names, EMPTY_LIBRARY);
    if (uses.has('record') && (read?.format ?? BYTES) === BYTES)
      yield { path, message: 'there is no record, since the profile has no "read" format' };
    if (uses.size === 0) yield { path, message: `this is the same for every input; name one of ${names.join(', ')}` };
  }
  yield* validateExpression(duplicates?.key, DUPLICATE_KEY_NAMES, ['duplicates', 'key']);
  if (!claim) return;
  yield* validateExpression(claim.when, CLAIM_NAMES, ['claim', 'when']);
  if (getSharedSourceName(agent) === undefined)
    return yield { path: ['claim'], message: 'only a profile with a file, sftp, ftp, s3 or http agent can claim' };
  if (claim.root !== undefined && read?.format !== 'xml')
    yield { path: ['claim', 'root'], message: 'only a profile that reads xml can claim by the root element' };
  const claimBy = findListeningAgent(agent)?.claimBy ?? 'name';
  if (claim.headers && claimBy !== 'headers')
    yield { path: ['claim', 'headers'], message: 'files have no headers; claim by "name" or "when"' };
  if (claim.name && claimBy !== 'name')
    yield { path: ['claim', 'name'], message: 'requests have no name; claim by "headers" or "when"' };
}
