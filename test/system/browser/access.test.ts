import { beforeAll, describe, expect, test } from 'vitest';
import { PASSWORD } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import {
  confirmAction,
  clickLink,
  logIn,
  openTab,
  openAs,
  getPanel,
  clickButton,
  getRow,
  waitForText,
  shareBrowser,
} from './tabs.ts';
import { shareDemoCluster } from './demo-cluster.ts';

/** The navigation entries that this suite covers. Other features have their own suites. */
const COVERED = [
  'Overview',
  'Jobs',
  'Send input',
  'Profiles',
  'Code tables',
  'Modules',
  'Connections',
  'Nodes',
  'Administration',
];

describe.skipIf(!chromiumPath)('access', () => {
  shareBrowser();
  let cluster, jobs;
  shareDemoCluster({ workers: 1 }, (demo) => ({ cluster, jobs } = demo));
  beforeAll(async () => {
    for (const role of ['viewer', 'operator']) {
      await cluster.api('POST', '/users', { name: role, role, password: PASSWORD });
    }
  });

  const listEntries = (page) => page.locator('.sidebar-link').allTextContents();
  const listCoveredEntries = async (page) => (await listEntries(page)).filter((entry) => COVERED.includes(entry));
  const listButtons = (page) => page.getByRole('main').getByRole('button').allTextContents();

  /** Records the URL of each further 403 response. The GUI must not offer an action that the role lacks. */
  function recordForbiddenRequests(page) {
    const forbiddenUrls = [];
    page.on('response', (response) => response.status() === 403 && forbiddenUrls.push(response.url()));
    return forbiddenUrls;
  }

  test('a wrong password is rejected, the correct one opens the requested page, and logout works', async () => {
    const page = await openTab(cluster.url);
    await page.goto(`/jobs/${jobs.failed}`);
    await logIn(page, 'admin', 'not the password');
    await page.getByRole('alert').waitFor();
    await logIn(page);
    await page.getByRole('heading', { name: `Job ${jobs.failed}` }).waitFor();

    await clickButton(page, 'Switch to dark colours');
    await clickButton(page, 'Account of admin');
    await page.getByRole('menuitem', { name: 'Log out' }).click();
    await page.getByLabel('User').waitFor();
    expect((await page.request.get('/api/jobs')).status()).toBe(401);
    expect(await page.locator('html').getAttribute('data-mantine-color-scheme')).toBe('dark');
  });

  test('a viewer sees states, but no data and no buttons', async () => {
    const page = await openAs(cluster.url, 'viewer', '/');
    const forbiddenUrls = recordForbiddenRequests(page);
    expect(await listCoveredEntries(page)).toEqual(['Overview', 'Jobs', 'Profiles', 'Nodes']);
    const pages = {
      [`/jobs/${jobs.failed}`]: 'shown to operators',
      '/jobs': 'order-4711',
      '/profiles/orders': 'Data flow',
      '/nodes': 'Heartbeat',
    };
    for (const [path, text] of Object.entries(pages)) {
      await page.goto(path);
      await waitForText(page, text);
      expect(await listButtons(page)).toEqual([]);
      expect(await page.content()).not.toContain('12 pcs');
    }
    await page.goto('/admin');
    await waitForText(page, 'needs the role admin');
    expect(forbiddenUrls).toEqual([]);
  });

  test('an operator sees data and controls jobs, but edits nothing', async () => {
    const page = await openAs(cluster.url, 'operator', `/jobs/${jobs.failed}`);
    const forbiddenUrls = recordForbiddenRequests(page);
    expect(await listCoveredEntries(page)).toEqual(COVERED.filter((entry) => entry !== 'Administration'));
    await waitForText(getPanel(page, 'Input'), '12 pcs');
    await clickButton(page, 'Retry');
    await expect.poll(() => getRow(getPanel(page, 'Attempts'), '12 pcs').count()).toBe(2);
    for (const path of ['/profiles/orders', '/tables/countries', '/connections/erp']) {
      await page.goto(path);
      await waitForText(page, 'only an admin may edit');
      expect(await listButtons(page)).toEqual([]);
    }
    await page.goto('/profiles');
    expect(await page.getByLabel('stock is on').isDisabled()).toBe(true);
    expect(forbiddenUrls).toEqual([]);
  });

  test('an admin creates a submitter, who can only send input, and changes the password', async () => {
    const admin = await openAs(cluster.url, 'admin', '/admin');
    await clickButton(admin, 'New user');
    await admin.getByLabel('Name').fill('web-shop');
    await admin.getByLabel('Password').fill(PASSWORD);
    await admin.getByRole('radio', { name: 'submitter' }).check();
    await admin.getByRole('checkbox', { name: 'archive' }).check();
    await clickButton(admin, 'Save');
    await waitForText(getRow(admin, 'web-shop'), 'archive');

    const page = await openAs(cluster.url, 'web-shop', '/');
    const forbiddenUrls = recordForbiddenRequests(page);
    expect(await listEntries(page)).toEqual(['Send input']);
    await page.getByLabel('paste').fill('for the record');
    await clickButton(page, 'Send');
    const id = await getPanel(page, 'Accepted').locator('code').textContent();
    expect((await cluster.api('GET', `/jobs/${id}`)).profile).toBe('archive');
    expect(forbiddenUrls).toEqual([]);

    await clickButton(page, 'Account of web-shop');
    await page.getByRole('menuitem', { name: 'Change password' }).click();
    await page.getByLabel('Current password').fill(PASSWORD);
    await page.getByLabel('New password').fill('another long phrase');
    await clickButton(page, 'Change');
    await waitForText(page, 'Your password is changed');

    await clickButton(admin, 'Edit web-shop');
    await admin.getByRole('radio', { name: 'viewer' }).check();
    await clickButton(admin, 'Save');
    await waitForText(getRow(admin, 'web-shop'), 'viewer');
    await confirmAction(admin, 'Delete web-shop', 'Delete');
    await page.reload();
    await page.getByLabel('User').waitFor();
  });

  test('a token is shown once, and works until it is revoked', async () => {
    const page = await openAs(cluster.url, 'admin', '/admin/tokens');
    await clickButton(page, 'New token');
    await page.getByLabel('Name').fill('monitor');
    await clickButton(page, 'Create');
    const token = await page.getByRole('textbox', { name: 'Token' }).inputValue();
    await clickButton(page, 'Done');
    const getStatus = async () =>
      (await fetch(`${cluster.url}/api/stats`, { headers: { authorization: `Bearer ${token}` } })).status;
    expect(await getStatus()).toBe(200);
    expect(await page.content()).not.toContain(token);
    await confirmAction(page, 'Revoke monitor', 'Revoke');
    await expect.poll(getStatus).toBe(401);
  });

  test('a secret is never shown again, and the audit log has changes and payload views', async () => {
    const page = await openAs(cluster.url, 'admin', `/jobs/${jobs.succeeded}`);
    await waitForText(getPanel(page, 'Input'), 'A-1040');
    await clickLink(page, 'Administration');
    await clickLink(page, 'Secrets');
    await clickButton(page, 'New secret');
    await page.getByLabel('Name').fill('SFTP_PASSWORD');
    await page.getByLabel('Value').fill('swordfish-42');
    await clickButton(page, 'Save');
    await getRow(page, 'SFTP_PASSWORD').waitFor();

    await clickLink(page, 'Audit log');
    await waitForText(getRow(page, 'secret.save'), 'SFTP_PASSWORD');
    expect(await page.content()).not.toContain('swordfish-42');
    await page.getByLabel('Action').fill('payload');
    await getRow(page, 'secret.save').first().waitFor({ state: 'detached' });
    await getRow(page, 'payload.view').getByRole('cell', { name: jobs.succeeded, exact: true }).first().waitFor();
  });
});
