// Node spends most of a start on finding and linking small modules, and strips no types inside `node_modules`. So the
// sources are bundled into a few chunks that the command, the nodes and their threads share. The tarball holds only these.
import { readFileSync } from 'node:fs';
import { isAbsolute, posix, relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import picomatch from 'picomatch';
import { build } from 'rolldown';

const ROOT = resolve(import.meta.dirname, '../..');
const BUNDLE = resolve(import.meta.dirname, 'bundle');

/** The libraries that are loaded at startup, and therefore bundled. All others stay external, in `node_modules`. */
const STARTUP_LIBRARIES =
  /^(acorn|big\.js|commander|croner|express|fastest-levenshtein|helmet|kysely|ms|pg|picomatch|pino|ws|yaml|zod)(\/|$)/;
/** Optional dependencies of those libraries. */
const OPTIONAL_DEPENDENCIES = /^(bufferutil|utf-8-validate|pg-native|pg-cloudflare|supports-color)$/;

const isPacked = picomatch(JSON.parse(readFileSync(resolve(ROOT, 'package.json'), 'utf8')).files);
const getRelativePosixPath = (directory, file) => relative(directory, file).split(/[\\/]/).join(posix.sep);
const isWorkspaceModule = (id) => isAbsolute(id) && !getRelativePosixPath(ROOT, id).includes('node_modules/');

/** Rewrites each `new URL('file', import.meta.url)` to resolve from the bundle. A `.ts` file becomes an entry chunk. */
const rewriteFileUrls = {
  name: 'follow-urls',
  transform(code, id) {
    if (!isWorkspaceModule(id) || !code.includes('import.meta.')) return null;
    const URLS = /new URL\(\s*(['"])([^'"]+)\1,\s*import\.meta\.url,?\s*\)/g;
    if (code.replace(URLS, '').replaceAll('createRequire(import.meta.url)(', '').includes('import.meta.'))
      this.error(`${id} must name a file as new URL('a constant', import.meta.url), for the bundle to follow`);
    return code.replace(URLS, (_, _quote, path) => {
      const file = fileURLToPath(new URL(path, pathToFileURL(id)));
      if (file.endsWith('.ts'))
        return `new URL(import.meta.ROLLUP_FILE_URL_${this.emitFile({ type: 'chunk', id: file })})`;
      if (!isPacked(getRelativePosixPath(ROOT, file)))
        this.error(`${id} needs ${file}: add it to "files" in the root package.json`);
      return `new URL(${JSON.stringify(getRelativePosixPath(BUNDLE, file))}, import.meta.url)`;
    });
  },
};

/**
 * Fails the build if a chunk imports an entry chunk, which would run it. An `import()` of a whole package can cause
 * that.
 */
const rejectEntryImports = {
  name: 'keep-scripts-apart',
  generateBundle(_options, files) {
    for (const { fileName, imports = [] } of Object.values(files)) {
      const script = imports.find((name) => files[name]?.isEntry);
      if (script) this.error(`${fileName} would run ${script}: import() a module that imports what it needs by name`);
    }
  },
};

await build({
  plugins: [rewriteFileUrls, rejectEntryImports],
  input: resolve(import.meta.dirname, 'src/index.ts'),
  platform: 'node',
  // Chunk optimization would move shared code into entry chunks.
  experimental: { chunkOptimization: false },
  // A module may be imported dynamically by one command and statically by another.
  checks: { ineffectiveDynamicImport: false },
  external(name, importer) {
    if (!importer || name.startsWith('.') || name.startsWith('@yardmaster/') || isAbsolute(name)) return false;
    return isWorkspaceModule(importer) ? !STARTUP_LIBRARIES.test(name) : OPTIONAL_DEPENDENCIES.test(name);
  },
  // Workspace modules have no import side effects: the linter rejects side-effect imports.
  treeshake: { moduleSideEffects: (id) => (isWorkspaceModule(id) ? false : undefined) },
  output: {
    dir: BUNDLE,
    cleanDir: true,
    // CommonJS loads faster. Without hashes in the names, a new build replaces its entries in the compile cache.
    format: 'cjs',
    strict: true,
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name].cjs',
    // V8 then compiles every function at once, so that the cache holds all of them.
    postBanner: '//# allFunctionsCalledOnLoad',
    comments: { legal: true, annotation: false, jsdoc: false },
  },
});
