import { createRequire, isBuiltin } from 'node:module';
import type * as Tree from 'acorn';
import {
  type Library,
  memoizePerLibrary,
  getCompileError,
  ProfileError,
  getSource,
  formatSuggestion,
} from '../library.ts';
import type { Fields } from '../values/types.ts';
import { fromScriptValue, toScriptValue } from './marshalling.ts';
import { compileCode, findHelperNames, parseCode, bindHelper, formatScriptError } from './user-code.ts';

/** `require` for scripts and modules. Limited to Node's built-in modules, since packages may be missing on a worker. */
export function requireBuiltin(name: string): unknown {
  if (!isBuiltin(name)) throw new ProfileError(`"${name}" is not one of Node's own modules, such as node:crypto`);
  return createRequire(import.meta.url)(name);
}

/** Rewrites an ES module as a function body, since Node cannot unload one. */
function toFunctionBody(source: string): string {
  const tree = parseCode(source, { allowAwaitOutsideFunction: false });
  const imports: string[] = [];
  const exports: string[] = [];
  let body = '';
  let offset = 0;
  const replace = (start: number, end: number, code = ''): void => {
    body += source.slice(offset, start) + code + source.slice(start, end).replace(/[^\n]/g, '');
    offset = end;
  };
  for (const node of tree.body) {
    if (node.type === 'ImportDeclaration') {
      imports.push(...emitImports(node));
      replace(node.start, node.end, ';');
    } else if (node.type === 'ExportNamedDeclaration' && !node.source) {
      exports.push(...emitExports(node));
      replace(node.start, node.declaration?.start ?? node.end, ';');
    } else if (node.type.startsWith('Export')) {
      throw new ProfileError('a module exports by name, as in: export function net(gross) { … }');
    }
  }
  if (exports.length === 0)
    throw new ProfileError('the module exports nothing; write export before a function or const');
  return `{${imports.join('')}${body}${source.slice(offset)}\n;return {${exports.join()}}}`;
}

function quoteName(node: Tree.Identifier | Tree.Literal): string {
  return JSON.stringify(node.type === 'Identifier' ? node.name : node.value);
}

function emitImports({ source, specifiers }: Tree.ImportDeclaration): string[] {
  if (!isBuiltin(String(source.value))) {
    throw new ProfileError(
      `${source.raw} cannot be imported; Node's own modules can, and other shared ones are modules.NAME`,
    );
  }
  return specifiers.map((specifier) => {
    const part = specifier.type === 'ImportSpecifier' ? `[${quoteName(specifier.imported)}]` : '';
    return `const ${specifier.local.name}=require(${source.raw})${part};`;
  });
}

function emitExports({ declaration, specifiers }: Tree.ExportNamedDeclaration): string[] {
  if (!declaration)
    return specifiers.map(({ local, exported }) => `[${quoteName(exported)}]:${(local as Tree.Identifier).name}`);
  if (declaration.type !== 'VariableDeclaration') return [declaration.id.name];
  return declaration.declarations.map(({ id }) => {
    if (id.type !== 'Identifier') throw new ProfileError('a module exports one name at a time, not a pattern');
    return id.name;
  });
}

/** Returns the error in a module's `source`, if any, without executing it. */
export function checkModule(source: string): string | undefined {
  return getCompileError(() => toFunctionBody(source));
}

/** Whether the valid module `source` exports `command`, and so can be run on nodes. Does not execute it. */
export function isCommand(source: string): boolean {
  if (!source.includes('command')) return false;
  return parseCode(source)
    .body.flatMap((node) => (node.type === 'ExportNamedDeclaration' ? emitExports(node) : []))
    .some((code) => code === 'command' || code.startsWith('["command"]'));
}

const loadingModules = new Set<string>();

const loadModule = memoizePerLibrary((library, name): Fields => {
  const source = getSource(library.modules, 'module', name);
  if (loadingModules.has(name)) throw new ProfileError(`the module "${name}" depends on itself while it loads`);
  loadingModules.add(name);
  try {
    const names = findHelperNames(source);
    const run = compileCode(`module ${name}`, ['modules', 'require', ...names], toFunctionBody(source));
    return run(
      createModulesProxy(library),
      requireBuiltin,
      ...names.map((helper) => bindHelper(helper, { library })),
    ) as Fields;
  } catch (error) {
    throw new ProfileError(`the module "${name}" cannot be loaded: ${formatScriptError(error)}`);
  } finally {
    loadingModules.delete(name);
  }
});

/** Creates the `modules` object of scripts and modules, which loads each module lazily. */
export function createModulesProxy(library: Library): object {
  return new Proxy({}, { get: (_, name) => (typeof name === 'string' ? loadModule(library, name) : undefined) });
}

/** `path` is `['modules', NAME, EXPORT, ...fields]`. */
function resolveExport(library: Library, path: string[]): { owner: unknown; value: unknown } {
  const exports = loadModule(library, path[1]!);
  const name = path[2];
  if (name !== undefined && !Object.hasOwn(exports, name)) {
    throw new ProfileError(
      `the module "${path[1]}" does not export "${name}"${formatSuggestion(name, Object.keys(exports))}`,
    );
  }
  let owner: unknown;
  let value: unknown = exports;
  for (const key of path.slice(2)) [owner, value] = [value, (value as Fields | undefined)?.[key]];
  return { owner, value };
}

export function readExport(library: Library, path: string[]): unknown {
  const { value } = resolveExport(library, path);
  return value === undefined ? value : fromScriptValue(value);
}

export function callExport(library: Library, path: string[], operands: unknown[]): unknown {
  const { owner, value } = resolveExport(library, path);
  if (typeof value !== 'function') throw new ProfileError(`${path.join('.')} is not a function`);
  let result: unknown;
  try {
    result = value.apply(owner, operands.map(toScriptValue));
  } catch (error) {
    throw error instanceof ProfileError ? error : new Error(formatScriptError(error));
  }
  if (result instanceof Promise) {
    // The promise is never awaited, and an unhandled rejection would terminate the thread.
    result.catch(() => {});
    throw new ProfileError(`${path.join('.')} is async, so only a script step can call it`);
  }
  return result === undefined ? result : fromScriptValue(result);
}
