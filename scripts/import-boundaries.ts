// The linter configuration of `npm run lint:imports`.
import { defineConfig } from 'oxlint';

/** The packages that each package may import. */
const ALLOWED_IMPORTS = {
  protocol: [],
  formats: [],
  api: ['protocol'],
  client: ['protocol'],
  store: ['protocol'],
  gui: ['protocol', 'api'],
  profile: ['protocol', 'formats'],
  connectors: ['protocol', 'formats', 'profile'],
  engine: ['protocol', 'api', 'formats', 'profile', 'connectors'],
  node: ['protocol', 'api', 'connectors', 'engine', 'store'],
  worker: ['protocol', 'connectors', 'engine', 'store', 'node'],
  controller: ['protocol', 'api', 'connectors', 'engine', 'store', 'node'],
  cli: ['protocol', 'api', 'formats', 'connectors', 'engine', 'store', 'node', 'client', 'worker', 'controller'],
};

export default defineConfig({
  plugins: ['import'],
  categories: { correctness: 'off' },
  rules: { 'import/no-cycle': ['error', { ignoreTypes: false }] },
  overrides: Object.entries(ALLOWED_IMPORTS).map(([name, allowed]) => {
    const exceptions = allowed.flatMap((other) => [`!@yardmaster/${other}`, `!@yardmaster/${other}/*`]);
    const group = ['@yardmaster/**', ...exceptions, '../**/src/**'];
    const message = `${name} may import ${allowed.join(', ') || 'no other package'}, through their exports.`;
    return {
      files: [`packages/${name}/src/**`],
      rules: { 'no-restricted-imports': ['error', { patterns: [{ group, message }] }] },
    };
  }),
});
