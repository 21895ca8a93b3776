import { createLibrary, DEFINITION_KINDS, getKindSpec, listDefinitionKinds } from '@yardmaster/protocol';
import { expect, test } from 'vitest';
import { CatalogBuilder, checkDefinition } from './kinds.ts';

test.each(DEFINITION_KINDS)('a %s references only kinds that are in the library', (kind) => {
  expect(listDefinitionKinds({ isInLibrary: true })).toEqual(expect.arrayContaining([...getKindSpec(kind).references]));
});

test('no two kinds share a directory', () => {
  const directories = listDefinitionKinds({ isSecret: false }).map((kind) => getKindSpec(kind).directory);
  expect(new Set(directories).size).toBe(directories.length);
});

test.each(DEFINITION_KINDS)('a %s enters and leaves the catalog without changing the previous one', (kind) => {
  // The source is invalid for most kinds, which must not prevent loading.
  const definition = { kind, name: 'example', version: 1, source: '"{', enabled: true };
  const adding = new CatalogBuilder();
  adding.set(definition);
  const first = adding.build(1);
  const removing = new CatalogBuilder(first);
  removing.delete(definition);

  expect(removing.build(2)).toEqual(new CatalogBuilder().build(2));
  expect([...structuredClone(first)[`${kind}s`].keys()]).toEqual(['example']);
});

test('references are checked only against a given library', () => {
  const source = 'name: orders\nsteps:\n  - set: { country: "lookup(\'countries\', record.code)" }\n';
  const check = (library) => checkDefinition('profile', source, { library }).problems.map(({ message }) => message);
  expect(check(undefined)).toEqual([]);
  expect(check(createLibrary())).toEqual([expect.stringContaining('there is no code table "countries"')]);
  expect(check(createLibrary((kind) => (kind === 'table' ? [['countries', 'code,name\n']] : [])))).toEqual([]);
});
