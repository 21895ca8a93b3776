import { release } from '../release.ts';
import { createOkResult, createProblem, createWarning, type CheckContext, type CheckResult } from './finding.ts';

export function* checkVersions({ database }: CheckContext): Generator<CheckResult> {
  const minNodeVersion = release.engines.node.replace('>=', '');
  yield process.versions.node.localeCompare(minNodeVersion, 'en', { numeric: true }) >= 0
    ? createOkResult(`Yardmaster ${release.version} on Node ${process.versions.node}`)
    : createProblem(`Node ${process.versions.node} is too old`, `Install Node ${minNodeVersion} or later.`);
  if (!database) return;

  const { applied, known, needed } = database.schema;
  const schemas = `the database has schema version ${applied}, and this release has ${known}`;
  if (applied > known)
    yield (needed > known ? createProblem : createWarning)(
      schemas,
      'Install the release that the rest of the cluster runs.',
    );
  if (applied > 0 && applied < known)
    yield createWarning(schemas, 'Take a backup first: the next start upgrades it irreversibly.');
  for (const { name, version } of database.running) {
    if (version === release.version) continue;
    yield createWarning(
      `${name} runs ${version}, and ${release.version} is installed here`,
      'Bring all nodes to one release: stop one at a time, install it, and start the node again.',
    );
  }
}
