import { parseConnection, parseProfile, runTests } from '@yardmaster/engine';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { findDefinitions } from '../../../packages/cli/src/definitions.ts';
import { createLocalLibrary } from '../../../packages/cli/src/local/profile-file.ts';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const pages = [
  ...readdirSync(root),
  ...readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).map((page) => `docs/${page}`),
]
  .filter((page) => page.endsWith('.md'))
  .map((page) => join(root, page));

// A block with a top-level name is complete. It is a connection if it has a top-level type, and settings if it has no
// key of a profile.
const blocks = pages.flatMap((page) =>
  [...readFileSync(page, 'utf8').matchAll(/^```ya?ml\n(.*?)^```/gms)].flatMap(([, source]) => {
    const name = /^name: (\S+)/m.exec(source)?.[1];
    return name ? [{ title: `${relative(root, page)}: ${name}`, source, directory: dirname(page) }] : [];
  }),
);
const connections = blocks.filter(({ source }) => /^type:/m.test(source));
const profiles = blocks.filter(({ source }) => /^(agent|read|steps|write|responses):/m.test(source));

// The examples may use the code tables and modules in conf/.
const library = createLocalLibrary(await findDefinitions([join(root, 'conf')]));

test('the docs have examples, and some have tests', () => {
  expect(profiles.filter(({ source }) => /^tests:/m.test(source)).length).toBeGreaterThan(0);
});

test.each(profiles)('$title is valid and passes its tests', async ({ source, directory }) => {
  const { spec, problems } = parseProfile(source);
  expect(problems).toBeUndefined();
  for await (const { name, failure } of runTests(spec, library, directory)) expect(failure, name).toBeUndefined();
});

test.each(connections)('$title is a valid connection', ({ source }) => {
  expect(parseConnection(source).problems).toBeUndefined();
});
