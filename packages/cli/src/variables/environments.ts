import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, extname, join, relative, resolve } from 'node:path';
import { isMap, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import { readText } from '../read-text.ts';
import { substituteVariables, usesVariables, type Variables } from './substitute.ts';
import type { VariableOptions } from './options.ts';

export const ENVIRONMENTS_DIRECTORY = 'environments';
const DEFAULT_ENVIRONMENT = 'default';
const YAML_FILE = /\.ya?ml$/i;

/** Maps environment names to the files of the nearest `environments` directory in or above `directory`. */
async function findEnvironmentFiles(directory: string): Promise<Map<string, string>> {
  const candidate = join(directory, ENVIRONMENTS_DIRECTORY);
  if (!existsSync(candidate))
    return dirname(directory) === directory ? new Map() : findEnvironmentFiles(dirname(directory));
  const names = (await readdir(candidate)).filter((name) => YAML_FILE.test(name) && !name.startsWith('.')).sort();
  return new Map(names.map((name) => [basename(name, extname(name)), relative('.', join(candidate, name))]));
}

/** Reads all values as strings, so `0100` does not become 100. */
async function readVariables(file: string | undefined): Promise<[string, string | string[]][]> {
  if (file === undefined) return [];
  const lineCounter = new LineCounter();
  const { contents, errors } = parseDocument(await readText(file, 'file of variables'), {
    schema: 'failsafe',
    prettyErrors: false,
    lineCounter,
  });
  function throwAtOffset(offset: number, message: string): never {
    const { line, col } = lineCounter.linePos(offset);
    throw new Error(`${file}:${line}:${col}: ${message}`);
  }
  if (errors[0]) throwAtOffset(errors[0].pos[0], errors[0].message);
  if (contents === null) return [];
  if (!isMap(contents)) throwAtOffset(0, 'write one "NAME: VALUE" on each line');
  return contents.items.map(({ key, value }) => {
    const name = String(key);
    if (!/^\w+$/.test(name)) throwAtOffset(key.range[0], 'a variable\'s name has only letters, digits and "_"');
    if (isScalar(value)) return [name, String(value.value)];
    if (isSeq(value) && value.items.every(isScalar)) return [name, value.items.map((item) => String(item))];
    return throwAtOffset(key.range[0], `"${name}" must be a value, or a list of values`);
  });
}

async function loadVariables(
  directory: string,
  { env, var: overrides = {}, requiresEnvironment }: VariableOptions,
): Promise<Variables> {
  const files = await findEnvironmentFiles(directory);
  const names = [...files.keys()].join(', ');
  if (env === undefined && requiresEnvironment && [...files.keys()].some((name) => name !== DEFAULT_ENVIRONMENT))
    throw new Error(`these files use variables: say which environment is meant, with --env (${names})`);
  const chosen = env === undefined || YAML_FILE.test(env) ? env : files.get(env);
  if (env !== undefined && chosen === undefined)
    throw new Error(
      `there is no ${ENVIRONMENTS_DIRECTORY}/${env}.yaml beside or above the profiles${names && `, only ${names}`}`,
    );
  const layers = [
    await readVariables(files.get(DEFAULT_ENVIRONMENT)),
    await readVariables(chosen),
    Object.entries(overrides),
  ];
  return new Map(layers.flat());
}

/**
 * Substitutes variables in each `source` of `files`, in place. Rejects with a list of all variables that have no value.
 */
export async function substituteInFiles(
  files: { file: string; source: string }[],
  variableOptions: VariableOptions,
): Promise<void> {
  const variablesByDirectory = new Map<string, Variables>();
  const problems: string[] = [];
  for (const definition of files.filter(({ source }) => usesVariables(source))) {
    const directory = dirname(resolve(definition.file));
    if (!variablesByDirectory.has(directory))
      variablesByDirectory.set(directory, await loadVariables(directory, variableOptions));
    const filled = substituteVariables(definition.source, variablesByDirectory.get(directory)!);
    definition.source = filled.source;
    problems.push(...filled.problems.map((problem) => `${definition.file}:${problem}`));
  }
  if (problems.length > 0)
    throw new Error(`not every variable can be filled in; they come from --env and --var\n${problems.join('\n')}`);
}
