import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SETTINGS } from '../../../packages/node/src/config/setting-specs.ts';
import { ROWS } from './table.ts';

test('each row of the table has a test, and each test a row', () => {
  const sources = readdirSync(import.meta.dirname).map((file) => readFileSync(new URL(file, import.meta.url), 'utf8'));
  const tested = [...sources.join().matchAll(/^ *(?:testLimit|testTruncation|testBoundary)\(\s*(['"])(.+?)\1,/gm)].map(
    (match) => match[2],
  );
  const stated = ROWS.map(({ what }) => what).filter((what) => !/[†‡]$/.test(what));
  expect([...new Set(tested)].sort()).toEqual(stated.sort());
});

test("the table gives each setting's default", () => {
  const stated = ROWS.map(({ figure }) => /^`(\w+)`: (\S+)/.exec(figure)).filter((match) => SETTINGS[match?.[1]]);
  expect(stated).toHaveLength(6);
  for (const [, name, value] of stated) expect(value.replaceAll(',', ''), name).toBe(SETTINGS[name].default ?? 'none');
});
