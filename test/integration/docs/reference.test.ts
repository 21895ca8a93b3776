import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { generateReferenceFiles } from '../../../scripts/reference.mjs';

test.each(Object.entries(await generateReferenceFiles()))(
  '%s is current; `npm run docs` makes it again',
  async (path, text) => {
    expect(await readFile(new URL(`../../../${path}`, import.meta.url), 'utf8')).toBe(text);
  },
);
