import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { listDefinitionKinds } from '@yardmaster/protocol';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { findDefinitions, getDefinitionPath, isYaml, type DefinitionFile } from '../definitions.ts';
import { explainFileError } from '../file-error.ts';
import { escapeVariables } from '../variables/substitute.ts';
import type { VariableOptions } from '../variables/options.ts';
import { ApiError } from './api.ts';
import type { CommandContext } from './api-command.ts';

export async function applyDefinitions(
  { api, print }: CommandContext,
  files: DefinitionFile[],
  dryRun = false,
): Promise<void> {
  const definitions = files.map(({ kind, name, source }) => ({ kind, name, source }));
  const applied = await api.call('POST /apply', { json: { definitions, dryRun } }).catch((error: unknown) => {
    const problems = error instanceof ApiError ? error.problem.problems : undefined;
    if (!problems) throw error;
    for (const { definition, line, column, message } of problems) {
      const file = files.find(({ kind, name }) => `${kind}/${name}` === definition)?.file ?? definition;
      print.printNotice(`${file}:${line}:${column}: ${message}`);
    }
    throw new Error('nothing was saved');
  });
  print.printOutput(applied, () => {
    for (const [index, { kind, name, version, result, before = '' }] of applied.results.entries()) {
      const { file, source } = files[index]!;
      if (!dryRun || result === 'unchanged') print.printText(`${kind} ${name}: ${result}, version ${version}`);
      else
        print.printText(`${kind} ${name}: would be ${result}\n${createDiff(`${kind} ${name}`, before, file, source)}`);
    }
    const changes = applied.results.filter(({ result }) => result !== 'unchanged').length;
    if (dryRun) print.printNotice(`${changes} of ${files.length} would change. Nothing was saved.`);
  });
}

export async function applyPaths(
  context: CommandContext,
  paths: string[],
  { dryRun, ...variableOptions }: { dryRun?: boolean } & VariableOptions,
): Promise<void> {
  const files = await findDefinitions(paths, { ...variableOptions, requiresEnvironment: true });
  if (files.length === 0) throw new Error(`there are no profiles in ${paths.join(', ')}`);
  await applyDefinitions(context, files, dryRun);
}

export function createDiff(oldName: string, before: string, newName: string, after: string): string {
  return createTwoFilesPatch(oldName, newName, before, after, undefined, undefined, {
    context: 3,
    headerOptions: FILE_HEADERS_ONLY,
  });
}

export async function exportDefinitions({ api, print }: CommandContext, directory: string): Promise<void> {
  const written: string[] = [];
  for (const kind of listDefinitionKinds({ isSecret: false })) {
    for (const item of (await api.list(`GET /${kind}s`)).items) {
      const { source } = await api.call(`GET /${kind}s/:name`, { params: { name: item.name } });
      if (source === null) throw new Error('exporting takes the role operator or admin');
      if (/[/\\]/.test(item.name)) throw new Error(`the ${kind} ${JSON.stringify(item.name)} cannot be a file`);
      const file = join(directory, getDefinitionPath(kind, item.name));
      await mkdir(dirname(file), { recursive: true }).catch(explainFileError(dirname(file)));
      await writeFile(file, isYaml(kind) ? escapeVariables(source) : source).catch(explainFileError(file));
      written.push(file);
      if ('enabled' in item && item.enabled === /^enabled: *false/m.test(source)) {
        print.printNotice(
          `${file}: the profile is ${item.enabled ? 'enabled' : 'disabled'} in the cluster, which its file does not say`,
        );
      }
    }
  }
  print.printResult({ files: written }, written.join('\n') || 'There is nothing to export.');
}
