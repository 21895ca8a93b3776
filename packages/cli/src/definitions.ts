import { DEFINITION_REGISTRY, getErrorCode, listDefinitionKinds, type VersionedKind } from '@yardmaster/protocol';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { explainFileError } from './file-error.ts';
import { readText } from './read-text.ts';
import { ENVIRONMENTS_DIRECTORY, substituteInFiles } from './variables/environments.ts';
import type { VariableOptions } from './variables/options.ts';

export interface DefinitionFile {
  kind: VersionedKind;
  /** The `name` in a YAML source, else the file's name without its extension. */
  name: string;
  /** The path for messages, not resolved to an absolute one. */
  file: string;
  source: string;
}

/** The kinds that have their own directory. Every other file is a profile. */
const KIND_BY_DIRECTORY = new Map<string, VersionedKind>(
  listDefinitionKinds({ isSecret: false })
    .filter((kind) => kind !== 'profile')
    .map((kind) => [DEFINITION_REGISTRY[kind].directory, kind]),
);
const MAX_NAMED_LENGTH = 256 * 1024;
const IGNORED_NAMES = /^(\..*|samples|node_modules|yardmaster\.ya?ml)$/;

/**
 * Reads the profiles in `paths`, and the definitions of the other kinds in the same or the parent directory.
 * Substitutes variables, and sorts profiles last, which is a valid order for saving.
 */
export async function findDefinitions(
  paths: readonly string[],
  variableOptions: VariableOptions = {},
): Promise<DefinitionFile[]> {
  const files = new Map<string, string>();
  const add = (file: string) => files.has(resolve(file)) || files.set(resolve(file), file);
  for (const path of paths) {
    const isDirectory = (await stat(path).catch(explainFileError(path))).isDirectory();
    for (const file of isDirectory ? await listDefinitionFiles(path) : [path]) add(file);
  }
  const profileDirectories = new Set(
    [...files.values()].filter((file) => getDefinitionKind(file) === 'profile').map(dirname),
  );
  for (const directory of profileDirectories) {
    for (const name of KIND_BY_DIRECTORY.keys()) {
      for (const file of [
        ...(await listDefinitionFiles(join(directory, name))),
        ...(await listDefinitionFiles(join(directory, '..', name))),
      ]) {
        if (getDefinitionKind(file) !== 'profile') add(file);
      }
    }
  }

  // The `--env` file may be among the profiles, but is not one.
  if (variableOptions.env !== undefined) files.delete(resolve(variableOptions.env));
  const read: Omit<DefinitionFile, 'name'>[] = [];
  for (const file of files.values())
    read.push({ kind: getDefinitionKind(file), file, source: await readText(file, getDefinitionKind(file)) });
  await substituteInFiles(
    read.filter(({ kind }) => isYaml(kind)),
    variableOptions,
  );

  const definitions = new Map<string, DefinitionFile>();
  for (const definition of read.map(addDefinitionName)) {
    const { file } = definition;
    const title = `${definition.kind} "${definition.name}"`;
    if (definitions.has(title))
      throw new Error(`the ${title} is defined twice: in ${definitions.get(title)!.file} and in ${file}`);
    definitions.set(title, definition);
  }
  return [...definitions.values()].sort((a, b) => Number(a.kind === 'profile') - Number(b.kind === 'profile'));
}

export function isYaml(kind: VersionedKind): boolean {
  return DEFINITION_REGISTRY[kind].language === 'yaml';
}

/** Returns the relative path at which `findDefinitions` finds the definition `name`. */
export function getDefinitionPath(kind: VersionedKind, name: string): string {
  const { directory, extensions } = DEFINITION_REGISTRY[kind];
  return join(directory, name + extensions[0]);
}

function hasKindExtension(kind: VersionedKind, file: string): boolean {
  return DEFINITION_REGISTRY[kind].extensions.some((extension) => file.toLowerCase().endsWith(extension));
}

function getDefinitionKind(file: string): VersionedKind {
  const kind = KIND_BY_DIRECTORY.get(basename(dirname(resolve(file))));
  return kind && hasKindExtension(kind, file) ? kind : 'profile';
}

async function listDefinitionFiles(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { withFileTypes: true }).catch((error: unknown) =>
    getErrorCode(error) === 'ENOENT' || getErrorCode(error) === 'ENOTDIR' ? [] : explainFileError(directory)(error),
  );
  const kind = KIND_BY_DIRECTORY.get(basename(resolve(directory)));
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(directory, entry.name);
    if (IGNORED_NAMES.test(entry.name) || entry.name === ENVIRONMENTS_DIRECTORY) continue;
    if (entry.isDirectory()) files.push(...(kind ? [] : await listDefinitionFiles(path)));
    else if (hasKindExtension(kind ?? 'profile', entry.name)) files.push(path);
  }
  return files;
}

export async function readDefinition(file: string): Promise<DefinitionFile> {
  const kind = getDefinitionKind(file);
  return addDefinitionName({ kind, file, source: await readText(file, kind) });
}

function addDefinitionName({ kind, file, source }: Omit<DefinitionFile, 'name'>): DefinitionFile {
  const mayBeNamed = isYaml(kind) && source.length <= MAX_NAMED_LENGTH;
  const declaredName = mayBeNamed && parseDocument(source, { schema: 'failsafe', uniqueKeys: false }).get('name');
  return { kind, name: typeof declaredName === 'string' ? declaredName : basename(file, extname(file)), file, source };
}
