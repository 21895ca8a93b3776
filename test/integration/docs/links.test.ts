import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';

const root = join(import.meta.dirname, '../../..');
const listPages = (directory, recursive = false) =>
  readdirSync(join(root, directory), { recursive, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(root, directory, name));

const readProse = (page) => readFileSync(page, 'utf8').replace(/^ *```.*?^ *```/gms, '');

function listLinks(page) {
  const links = [
    ...readProse(page)
      .replace(/`[^`\n]*`/g, '')
      .matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)/g),
  ];
  return links.map(([, path, anchor]) => ({ file: path ? join(dirname(page), path) : page, anchor }));
}

/** Returns the heading anchors of `page`, as GitHub generates them. */
function listAnchors(page) {
  const seen = [];
  return [...readProse(page).matchAll(/^#+ (.*)/gm)].map(([, title]) => {
    const anchor = title
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-');
    const earlier = seen.filter((other) => other === anchor).length;
    seen.push(anchor);
    return earlier > 0 ? `${anchor}-${earlier}` : anchor;
  });
}

test('every link leads to a file, and to a heading that it has', () => {
  const broken = [...listPages(''), ...listPages('docs', true)].flatMap((page) =>
    listLinks(page)
      .filter(({ file, anchor }) => !existsSync(file) || (anchor && !listAnchors(file).includes(anchor)))
      .map(({ file, anchor }) => `${relative(root, page)}: ${relative(root, file)} ${anchor ?? ''}`),
  );
  expect(broken).toEqual([]);
});

test('the index links to every page', () => {
  const index = join(root, 'docs/README.md');
  const linked = [index, ...listLinks(index).map(({ file }) => file)];
  expect(listPages('docs', true).filter((page) => !linked.includes(page))).toEqual([]);
});
