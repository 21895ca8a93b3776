import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { chromiumPath } from './chromium.ts';
import { moveCursorToLineEnd, DESKTOP, logIn, openTab, openAs, findSeriousViolations, shareBrowser } from './tabs.ts';
import { shareDemoCluster } from './demo-cluster.ts';

/** For each page: its path, a selector that matches once it has loaded, and optionally a dialog's button. */
const listPages = (jobs) => ({
  overview: ['/', '.recharts-surface'],
  jobs: ['/jobs', 'text=order-4711.csv'],
  'job-failed': [`/jobs/${jobs.failed}`, 'mark'],
  'job-succeeded': [`/jobs/${jobs.succeeded}`, '.graph-card'],
  'job-waiting': [`/jobs/${jobs.waiting}`, 'text=The next attempt'],
  replay: [`/jobs/${jobs.failed}`, '.view-line', 'Replay…'],
  send: ['/send', 'text=Nothing sent yet'],
  profiles: ['/profiles', 'text=Keeps every order'],
  graph: ['/profiles?view=graph', '.graph-card'],
  editor: [`/profiles/orders?job=${jobs.succeeded}`, ':has(.view-line):has(.stage-tabs)'],
  versions: ['/profiles/orders/versions', 'del'],
  table: ['/tables/countries', '.view-line'],
  modules: ['/modules', 'text=articles'],
  connections: ['/connections', 'text=Connector problems'],
  connection: ['/connections/erp', '.view-line'],
  nodes: ['/nodes', 'table[aria-label=Events]'],
  users: ['/admin', 'text=Last login'],
  'new-token': ['/admin/tokens', 'text=The program', 'New token'],
  secrets: ['/admin/secrets', 'text=ERP_TOKEN'],
  audit: ['/admin/audit', 'text=profile.save'],
  alerts: ['/alerts', 'text=of stock-moves has failed'],
  inbox: ['/tasks', 'text=Approve order 4711'],
  task: [`/tasks/${jobs.task}`, 'text=New credit limit'],
  keys: ['/waiting', 'text=north'],
  waits: ['/waiting/chains', 'text=po-17'],
  messages: ['/waiting/messages', 'text=po-18'],
  unresolved: ['/input', 'text=stray.txt'],
  duplicates: ['/input/duplicates', 'text=returns'],
  state: ['/state', 'text=rate:USD'],
  commands: ['/commands', 'text=clear-cache'],
});

/** Every other page without a parameter, so that a new one is scanned without being listed. */
function findUnlistedPages(listed) {
  const source = readFileSync(join(import.meta.dirname, '../../../packages/gui/src/features/features.tsx'), 'utf8');
  const paths = [...source.matchAll(/'(\/[\w/-]*)': /g)].map(([, path]) => path);
  expect(paths).toContain('/retention');
  const others = paths.filter((path) => !Object.values(listed).some(([address]) => address === path));
  return Object.fromEntries(others.map((path) => [path.slice(1).replaceAll('/', '-'), [path, 'h1']]));
}

/** Creates data for the pages of tasks, waits, input, state and alerts. Resolves with a task's id. */
async function addWorkflows(cluster) {
  const form = {
    approved: { type: 'boolean' },
    limit: { type: 'number', label: 'New credit limit', optional: true },
    terms: { type: 'choice', options: ['prepaid', '30 days'] },
  };
  const agent = { type: 'file', directory: 'in/mixed', stableFor: '0s' };
  await cluster.save(
    { name: 'approval', responses: [{ type: 'task', title: 'Approve order 4711', form, profile: 'archive' }] },
    { name: 'purchase', responses: [{ type: 'wait', key: 'po-17', timeout: '2d', profile: 'archive' }] },
    { name: 'stock-moves', orderBy: 'input.query.site', steps: [{ set: { twice: 'record.qty * 2' } }] },
    { name: 'returns', agent, claim: { name: 'return-*' }, duplicates: { within: '1h' } },
    { name: 'on-call', watch: [{ for: 'failures' }] },
  );
  await cluster.putFile('in/mixed/stray.txt', 'unclaimed');
  await cluster.run('stock-moves', { qty: 'many' }, 'site=north');
  for (const profile of ['purchase', 'returns', 'returns']) await cluster.run(profile, {});
  await cluster.api('POST', '/messages/po-18', {});
  await cluster.api('PUT', '/state/rate:USD', '1.085');
  await cluster.api('PUT', '/modules/clear-cache', 'export function command() {}');
  return `${(await cluster.run('approval', { id: 4711 })).id}.1`;
}

/** A payload's table and the editor may scroll horizontally. Finds any other element that does. */
const findOverflows = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll('html, .panel, .table-frame:not(.records)')]
      .filter((element) => element.scrollWidth > element.clientWidth + 1)
      .map((element) => `${element.ariaLabel ?? element.tagName} is too wide`),
  );

/** Charts and the editor need one frame to detect a resize, and another to draw. */
const waitForLayout = (page) =>
  page.evaluate(async () => {
    for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
    await Promise.allSettled(
      document
        .getAnimations()
        .filter((one) => one instanceof CSSTransition)
        .map((one) => one.finished),
    );
  });

/** The other rules do not depend on the colour scheme. */
const COLOUR_RULES = ['color-contrast', 'link-in-text-block'];

const SETTINGS = {
  dark: { colorScheme: 'dark', viewport: DESKTOP, find: (page) => findSeriousViolations(page, COLOUR_RULES) },
  light: { colorScheme: 'light', viewport: DESKTOP, find: findSeriousViolations },
  tablet: { colorScheme: 'light', viewport: { width: 768, height: 1024 }, find: findOverflows },
};

describe.skipIf(!chromiumPath)('every page', () => {
  shareBrowser();
  let cluster, jobs;
  shareDemoCluster({ controllers: 2, workers: 2 }, (demo) => ({ cluster, jobs } = demo));

  test('has no serious accessibility finding in light or dark, and fits a tablet', async () => {
    const page = await openTab(cluster.url);
    const findings = [];
    async function inspect(title) {
      for (const [name, { colorScheme, viewport, find }] of Object.entries(SETTINGS)) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize(viewport);
        await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor();
        await waitForLayout(page);
        findings.push(...(await find(page)).map((finding) => `${title}, ${name}: ${finding}`));
        const directory = process.env.SCREENSHOTS;
        if (directory) await page.screenshot({ path: join(directory, `${name}-${title}.png`), fullPage: true });
      }
      await page.setViewportSize(DESKTOP);
    }

    await page.goto('/');
    await page.getByLabel('User').waitFor();
    await inspect('login');
    await logIn(page);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();
    const listed = listPages({ ...jobs, task: await addWorkflows(cluster) });
    for (const [title, [path, landmark, dialog]] of Object.entries({ ...listed, ...findUnlistedPages(listed) })) {
      await page.goto(path);
      if (dialog) await page.getByRole('button', { name: dialog }).click();
      await page.locator(landmark).first().waitFor();
      await page.locator('[aria-busy=true]').first().waitFor({ state: 'detached' });
      await inspect(title);
    }
    expect(findings).toEqual([]);
  }, 600_000);

  test("the editor's completion list has no serious accessibility finding", async () => {
    const page = await openAs(cluster.url, 'admin', '/profiles/orders');
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor();
      await moveCursorToLineEnd(page, 'description:');
      await page.keyboard.type('\nr');
      await page.keyboard.press('Control+Space');
      await page.locator('.suggest-widget').getByText('retry').first().waitFor();
      await waitForLayout(page);
      expect.soft(await findSeriousViolations(page), colorScheme).toEqual([]);
      await page.keyboard.press('ArrowDown');
      const named = await page.getByRole('listbox', { name: 'Suggest' }).getAttribute('aria-activedescendant');
      expect(named).toBe(await page.locator('.suggest-widget .focused').getAttribute('id'));
      await page.keyboard.press('Escape');
      await page.keyboard.press('Backspace');
    }
  });
});
