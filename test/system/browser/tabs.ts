import axe from 'axe-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { PASSWORD } from '../../support/cluster.ts';
import { launch } from './chromium.ts';

export const DESKTOP = { width: 1440, height: 900 };

let browser;

export function shareBrowser() {
  beforeAll(async () => void (browser = await launch()));
  afterAll(() => browser?.close());
}

/** Opens a tab. The test fails on an uncaught error, a CSP violation or a request to an unlisted origin. */
export async function openTab(url, ...others) {
  const context = await browser.newContext({ baseURL: url, viewport: DESKTOP, reducedMotion: 'reduce' });
  context.setDefaultTimeout(60_000);
  const errors = [];
  context.on('weberror', (error) => errors.push(`uncaught: ${error.error().stack}`));
  context.on(
    'request',
    (request) =>
      [url, ...others].some((origin) => request.url().startsWith(`${origin}/`)) ||
      errors.push(`outside: ${request.url()}`),
  );
  context.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && errors.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  return context.newPage();
}

export async function logIn(page, user = 'admin', password = PASSWORD) {
  await page.getByLabel('User').fill(user);
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
}

export async function openAs(url, user, path) {
  const page = await openTab(url);
  expect((await page.request.post('/api/session', { data: { user, password: PASSWORD } })).ok()).toBe(true);
  await page.goto(path);
  await page.getByRole('navigation', { name: 'Main' }).waitFor();
  return page;
}

export const clickButton = (scope, name) => scope.getByRole('button', { name, exact: true }).click();
export const clickLink = (scope, name) => scope.getByRole('link', { name, exact: true }).click();
export const getPanel = (page, name) => page.getByRole('region', { name, exact: true });
export const getRow = (scope, hasText) => scope.getByRole('row').filter({ hasText });
export const waitForText = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** Clicks the button `opener`, then the button `verb` in the dialog that it opens. */
export async function confirmAction(page, opener, verb) {
  await clickButton(page, opener);
  await clickButton(page.getByRole('dialog'), verb);
  await page.getByRole('dialog').waitFor({ state: 'hidden' });
}

export async function upload(page, opener, name, content) {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), opener.click()]);
  await chooser.setFiles({ name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) });
}

/** Puts the editor's cursor at the end of the line that contains `text`. */
export async function moveCursorToLineEnd(page, text) {
  await page.locator('.view-line').filter({ hasText: text }).first().click();
  await page.keyboard.press('End');
}

export async function replaceLine(page, text, replacement) {
  await moveCursorToLineEnd(page, text);
  await page.keyboard.press('Shift+Home');
  await page.keyboard.insertText(replacement);
}

export async function findSeriousViolations(page, runOnly) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate((options) => window.axe.run(options), {
    resultTypes: ['violations'],
    runOnly,
  });
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
}
