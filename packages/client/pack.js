// npm's `prepack` and `postpack`. Node strips no types inside `node_modules`, so the tarball holds compiled code.
// While it is packed, the manifest names that code, and a compiled protocol package lies where npm bundles it from.
import { execSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';

const PROTOCOL = 'node_modules/@yardmaster/protocol';

function rewriteExports(source, target, pattern, replacement) {
  writeFileSync(target, readFileSync(source, 'utf8').replace(pattern, replacement));
}

for (const directory of ['dist', PROTOCOL]) rmSync(directory, { recursive: true, force: true });
rewriteExports('package.json', 'package.json', '"./dist/client/src/index.js"', '"./src/index.ts"');
if (process.env.npm_lifecycle_event === 'prepack') {
  execSync('tsc -p tsconfig.pack.json', { stdio: ['ignore', 2, 2] });
  mkdirSync('node_modules/@yardmaster', { recursive: true });
  renameSync('dist/protocol', PROTOCOL);
  rewriteExports('../protocol/package.json', `${PROTOCOL}/package.json`, /\.ts"/g, '.js"');
  rewriteExports('package.json', 'package.json', '"./src/index.ts"', '"./dist/client/src/index.js"');
}
