import { describe, expect, test } from 'vitest';
import { chromiumPath } from './chromium.ts';
import {
  confirmAction,
  moveCursorToLineEnd,
  clickLink,
  logIn,
  openAs,
  getPanel,
  clickButton,
  replaceLine,
  getRow,
  waitForText,
  upload,
  shareBrowser,
} from './tabs.ts';
import { ORDERS, shareDemoCluster } from './demo-cluster.ts';

describe.skipIf(!chromiumPath)('authoring', () => {
  shareBrowser();
  let cluster, partner, jobs;
  shareDemoCluster({ workers: 1 }, (demo) => ({ cluster, partner, jobs } = demo));
  const open = (path) => openAs(cluster.url, 'admin', path);
  const getSource = async (path) => (await cluster.api('GET', `/${path}`)).source;

  async function copyOrdersProfile(name) {
    await cluster.api('PUT', `/profiles/${name}`, ORDERS.replace('name: orders', `name: ${name}`));
    return `/profiles/${name}`;
  }

  async function save(page, version) {
    await clickButton(page, 'Save');
    await waitForText(getPanel(page, 'Source'), `version ${version}`);
  }

  test('a profile is switched off and on, and the graph shows the chains', async () => {
    const page = await open('/profiles');
    await page.getByLabel('archive is on').press('Space');
    await waitForText(getRow(page, 'archive'), 'disabled');
    expect((await cluster.api('GET', '/profiles/archive')).enabled).toBe(false);
    await page.getByLabel('archive is on').press('Space');
    await expect.poll(async () => (await cluster.api('GET', '/profiles/archive')).enabled).toBe(true);

    await page.getByText('Graph', { exact: true }).click();
    await page.getByLabel('Edge from invoices to ledger').waitFor({ state: 'attached' });
    await page.getByRole('link', { name: /^price-list/ }).click();
    expect(await page.getByRole('alert').first().textContent()).toMatch(/The agent is broken.*503/);
  });

  test('a sample file becomes a profile, and a click on a field inserts its expression', async () => {
    const page = await open('/profiles');
    await clickButton(page, 'New profile');
    await page.getByRole('dialog').getByLabel('Name').fill('deliveries');
    await upload(
      page,
      page.getByRole('button', { name: 'Sample file' }),
      'deliveries.csv',
      'tour;Post code;pallets\nnorth;01067;3\n',
    );
    await clickButton(page, 'Open the editor');

    await moveCursorToLineEnd(page, '- map:');
    await page.keyboard.press('Enter');
    await page.keyboard.press('Shift+Home');
    await page.keyboard.insertText("      area: ('D-') + ");
    await clickButton(page.getByRole('group', { name: 'Source fields' }), 'Post code');
    await getPanel(page, 'Preview').getByRole('cell', { name: 'D-01067' }).waitFor();

    await save(page, 1);
    expect(await getSource('profiles/deliveries')).toContain("area: ('D-') + record['Post code']");
  });

  test('the preview shows the records after each step, of a past job or a pasted sample', async () => {
    const page = await open('/profiles/orders');
    const preview = getPanel(page, 'Preview');
    await clickButton(page, 'Choose a sample');
    await page.getByLabel('recent job').selectOption(jobs.succeeded);
    await clickButton(page, 'Use this sample');
    await clickButton(preview, 'read 9');
    await preview.getByRole('cell', { name: 'cancelled' }).waitFor();
    await clickButton(preview, 'filter 8');
    await preview.getByRole('cell', { name: 'cancelled' }).waitFor({ state: 'detached' });

    await clickButton(page, 'Change the sample');
    await page
      .getByLabel('paste')
      .fill('order,customer,country,article,qty,price,status\n1,Kestrel Marine,NL,B-7,3,1.1,open');
    await clickButton(page, 'Use this sample');
    await preview.getByRole('button', { name: /^output/ }).click();
    await waitForText(preview, '"country":"Netherlands","article":"B-7","total":3.3}');
  });

  test('the editor completes from the schema, and names problems by line', async () => {
    const page = await open(await copyOrdersProfile('typing'));
    await moveCursorToLineEnd(page, 'description:');
    await page.keyboard.type('\nconcurr');
    await page.keyboard.press('Control+Space');
    await page.locator('.suggest-widget').getByText('concurrency').first().waitFor();
    await page.keyboard.press('Enter');
    await page.keyboard.insertText('many');
    await waitForText(page.getByRole('list', { name: 'Problems' }), /Line 3.*concurrency/);
    await page.locator('.squiggly-error').first().waitFor({ state: 'attached' });

    await clickLink(page, 'Overview');
    await clickButton(page, 'Keep editing');
    await replaceLine(page, 'concurrency', 'concurrency: 4');
    await page.keyboard.type(' # 1/2');
    await page.keyboard.press('Control+s');
    await waitForText(page, 'Version 2 of typing is live');
    expect(await getSource('profiles/typing')).toContain('\nconcurrency: 4 # 1/2\n');
  });

  test('two users who save concurrently get a conflict, and neither edit is lost', async () => {
    const path = await copyOrdersProfile('shared');
    const [first, second] = [await open(path), await open(path)];
    await replaceLine(first, 'description:', 'description: The first edit');
    await replaceLine(second, 'format: jsonl', 'format: json');
    await save(first, 2);

    await clickButton(second, 'Save');
    await waitForText(getPanel(second, 'Their change'), 'description: The first edit');
    expect((await cluster.api('GET', '/profiles/shared')).version).toBe(2);
    await clickButton(second, 'Combine both');
    await save(second, 3);
    expect(await getSource('profiles/shared')).toMatch(/description: The first edit\n[^]*format: json\n/);

    await waitForText(getPanel(first, 'Source'), 'version 3');
    await replaceLine(first, 'description:', 'description: Mine');
    await replaceLine(second, 'description:', 'description: Theirs');
    await save(second, 4);
    await clickButton(first, 'Save');
    await waitForText(first, 'modify the same lines');
    await clickButton(first, 'Keep mine');
    await save(first, 5);
    expect(await getSource('profiles/shared')).toContain('description: Mine\n');
  });

  test('an unsaved edit survives session expiry', async () => {
    const page = await open(await copyOrdersProfile('session'));
    await replaceLine(page, 'description:', 'description: Typed before lunch');
    await page.context().clearCookies();
    await waitForText(page, 'Your session has ended');
    await logIn(page);
    await page.locator('.view-line').filter({ hasText: 'Typed before lunch' }).waitFor();
    await save(page, 2);
    expect(await getSource('profiles/session')).toContain('Typed before lunch');
  });

  test('versions show author and change, are rolled back, and a profile is deleted', async () => {
    await cluster.api('PUT', '/profiles/brief', 'name: brief\npriority: 1\n');
    await cluster.api('PUT', '/profiles/brief', 'name: brief\npriority: 2\n');
    const page = await open('/profiles/brief/versions');
    expect(await page.locator('del').textContent()).toBe('priority: 1');
    expect(await page.locator('ins').textContent()).toBe('priority: 2');
    await clickLink(page, 'Version 1');
    await confirmAction(page, 'Roll back to this', 'Roll back');
    await waitForText(getRow(page, 'Version 3'), 'admin');
    expect(await getSource('profiles/brief')).toBe('name: brief\npriority: 1\n');

    await confirmAction(page, 'Delete brief', 'Delete');
    await page.waitForURL('**/profiles');
    expect((await cluster.api('GET', '/profiles')).items.map(({ name }) => name)).not.toContain('brief');
  });

  test('a code table is loaded from a file, a module is written, and a profile uses both', async () => {
    const page = await open('/tables');
    await clickButton(page, 'New code table');
    await page.getByRole('dialog').getByLabel('Name').fill('units');
    const chooser = page.getByRole('dialog').getByLabel('File');
    await upload(page, chooser, 'latin.csv', Buffer.from('code,name\nPCE,Stück\n', 'latin1'));
    await clickButton(page, 'Open the editor');
    await waitForText(page, 'latin.csv is not UTF-8');
    await upload(page, chooser, 'units.csv', '\uFEFFcode,name\r\nPCE,Stück\r\n');
    await clickButton(page, 'Open the editor');
    await save(page, 1);

    await clickLink(page, 'Modules');
    await clickButton(page, 'New module');
    await page.getByRole('dialog').getByLabel('Name').fill('unit-text');
    await clickButton(page, 'Open the editor');
    await save(page, 1);

    const step = "steps:\n  - map: modules['unit-text'].normalizeCode(lookup('units', record.unit))\n";
    await cluster.api('PUT', '/profiles/unit', `name: unit\n${step}`);
    await page.goto(`/jobs/${(await cluster.run('unit', '{"unit":"PCE"}')).id}`);
    await waitForText(getPanel(page, 'Output'), 'STÜCK');
  });

  test('connections are tested, saved or not, and broken agents are listed', async () => {
    const page = await open('/connections');
    await waitForText(getRow(getPanel(page, 'Connector problems'), 'price-list'), '503');
    await clickButton(page, 'Test erp');
    await waitForText(getRow(page.getByRole('table', { name: 'Connections' }), 'erp'), 'works');
    await clickLink(page, 'carrier');
    await clickButton(getPanel(page, 'Connection test'), 'Test carrier');
    await waitForText(getPanel(page, 'Connection test'), /fails.*503/);
    await replaceLine(page, 'url:', `url: ${partner.url}/up`);
    await clickButton(page, 'Test carrier');
    await waitForText(getPanel(page, 'Connection test'), 'works');

    await moveCursorToLineEnd(page, 'url:');
    await page.keyboard.type('\ntimeo');
    await page.keyboard.press('Control+Space');
    await page.locator('.suggest-widget').getByText('timeout').first().waitFor();
  });
});
