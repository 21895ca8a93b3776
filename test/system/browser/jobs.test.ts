import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { chromiumPath } from './chromium.ts';
import {
  confirmAction,
  clickLink,
  openAs,
  getPanel,
  clickButton,
  replaceLine,
  getRow,
  waitForText,
  upload,
  shareBrowser,
} from './tabs.ts';
import { createOrderFile, shareDemoCluster } from './demo-cluster.ts';

describe.skipIf(!chromiumPath)('jobs', () => {
  shareBrowser();
  let cluster, jobs;
  shareDemoCluster({ workers: 1 }, (demo) => ({ cluster, jobs } = demo));
  const open = (path) => openAs(cluster.url, 'admin', path);
  const waitForStatus = (page, status) => page.locator('.page-head').getByText(status, { exact: true }).waitFor();

  test('an order number leads to the line that made its job fail, by keyboard and one click', async () => {
    const page = await open('/');
    await page.keyboard.press('/');
    await page.keyboard.type('4711');
    await page.keyboard.press('Enter');
    await page.waitForURL('**/jobs?q=4711');
    await page.getByRole('table', { name: 'Jobs' }).getByText('order-4711.csv').click();

    await page.waitForURL(`**/jobs/${jobs.failed}`);
    expect(await page.getByRole('alert').textContent()).toMatch(/line 6.*qty.*12 pcs/);
    expect(await page.locator('mark').textContent()).toBe(createOrderFile(4711, { badLine: 6 }).split('\n')[5]);
  });

  test('the overview says what needs attention, and leads there', async () => {
    const page = await open('/');
    const attention = getPanel(page, 'Needs attention');
    await waitForText(attention, 'Agent is broken');
    await waitForText(attention, 'Jobs cannot start');
    await attention.getByRole('link', { name: /Jobs failed orders/ }).click();
    await getRow(page, 'order-4711.csv').waitFor();
    expect(new URL(page.url()).search).toBe('?profile=orders&status=failed');
  });

  test('filters are stored in the URL, and the list shows new jobs', async () => {
    const page = await open('/jobs');
    await page.getByLabel('Profile', { exact: true }).selectOption('orders');
    await page.getByLabel('State').selectOption('succeeded');
    await page.getByLabel('Node').selectOption('worker-1');
    await page.getByLabel('Time').selectOption('1h');
    await page.reload();
    await getRow(page, 'order-4712.csv').waitFor();
    expect(await page.locator('tbody tr').count()).toBe(9);

    await cluster.run('orders', createOrderFile(4800), 'name=order-4800.csv');
    await getRow(page, 'order-4800.csv').waitFor();

    await page.getByLabel('Text or id').fill('4703');
    await expect
      .poll(() => page.locator('tbody tr').allTextContents())
      .toEqual([expect.stringContaining('order-4703')]);
    await page.getByLabel('Time').selectOption('between');
    await page.getByLabel('Until').fill('2001-01-01T00:00');
    await waitForText(page, 'No job matches');
    await clickLink(page, 'Clear');
    await getRow(page, 'despatch-4702.json').waitFor();
    expect(await page.getByLabel('Text or id').inputValue()).toBe('');
  });

  test('a job shows its data, responses, log and chain', async () => {
    const page = await open(`/jobs/${jobs.succeeded}`);
    const [input, output] = [getPanel(page, 'Input'), getPanel(page, 'Output')];
    await input.getByText('Table', { exact: true }).click();
    await input.getByRole('cell', { name: 'A-1053' }).waitFor();
    await output.getByText('Tree', { exact: true }).click();
    await waitForText(output, 'country: "United Kingdom"');
    await waitForText(getRow(getPanel(page, 'Responses'), 'file'), 'delivered');
    await waitForText(getPanel(page, 'Log'), 'large line');

    const download = page.waitForEvent('download');
    await clickLink(input, 'Download the input');
    expect(await readFile(await (await download).path(), 'utf8')).toBe(createOrderFile(4712));

    const ledger = getPanel(page, 'Chain').getByRole('link', { name: /ledger/ });
    expect(await ledger.textContent()).toContain('worker-1');
    await ledger.click();
    await page.waitForURL(`**/jobs/${jobs.succeeded}.*.*`);
    await waitForStatus(page, 'succeeded');
  });

  test('a large input is shown in part, around the offending line', async () => {
    const { id } = await cluster.run(
      'orders',
      createOrderFile(5000, { lines: 20_000, badLine: 15_000 }),
      'name=large.csv',
    );
    const page = await open(`/jobs/${id}`);
    expect(await page.locator('.line:has(mark)').getAttribute('data-number')).toBe('15000');
    expect(await page.locator('mark').textContent()).toContain('12 pcs');
    await clickButton(page, 'Next part');
    await page.locator('mark').waitFor({ state: 'detached' });
    await waitForText(getPanel(page, 'Input'), 'Nordlicht Handel');
  });

  test('a failed job is replayed with a corrected input', async () => {
    const page = await open(`/jobs/${jobs.failed}`);
    await clickButton(page, 'Replay…');
    await replaceLine(page, '12 pcs', '4711,Brightwater Foods,GB,A-1092,12,2.50,open');
    await clickButton(page, 'Replay as a new job');
    await waitForStatus(page, 'succeeded');
    await waitForText(getPanel(page, 'Output'), '"article":"A-1092","total":30');
    expect((await cluster.api('GET', `/jobs/${jobs.failed}`)).status).toBe('failed');
  });

  test('a waiting job shows its attempt, and is cancelled and retried', async () => {
    const page = await open(`/jobs/${jobs.waiting}`);
    await waitForText(getPanel(page, 'Attempts'), '503');
    await confirmAction(page, 'Cancel', 'Cancel the job');
    await waitForStatus(page, 'cancelled');
    await clickButton(page, 'Retry');
    await waitForStatus(page, 'waiting');
    await expect.poll(() => getRow(getPanel(page, 'Attempts'), '503').count()).toBeGreaterThanOrEqual(2);
  });

  test('bulk actions count first, report after, and respect the filter', async () => {
    await cluster.api('PUT', '/profiles/counts', 'name: counts\nread: { format: csv, columns: { n: integer } }\n');
    await Promise.all([1, 2, 3].map(() => cluster.run('counts', 'n,m\nmany,1\n')));
    await cluster.api('PUT', '/profiles/counts', 'name: counts\nread: { format: csv }\n');

    const page = await open('/jobs?profile=counts');
    await confirmAction(page, 'Retry matching…', 'Retry 3 jobs');
    await waitForText(page, 'Retried 3 jobs');
    await expect.poll(async () => (await cluster.api('GET', '/stats?profile=counts')).jobs.succeeded).toBe(3);
    expect((await cluster.api('GET', `/jobs/${jobs.failed}`)).attempts).toBe(1);

    await page.getByLabel('Profile', { exact: true }).selectOption('labels');
    await confirmAction(page, 'Cancel matching…', 'Cancel 1 job');
    await waitForText(page, 'Cancelled 1 job');
    await waitForText(getRow(page, 'label-4703.txt'), 'cancelled');
  });

  test('markup in a name, a payload, an error and a log stays text', async () => {
    const markup = '<img src=x id=planted><b id=planted>bold</b>';
    const steps = 'steps:\n  - script: log(record.note); throw new Error(record.note);\n';
    await cluster.api(
      'PUT',
      '/profiles/notes',
      `name: notes\ndescription: '${markup}'\nread: { format: json }\n${steps}`,
    );
    const page = await open('/send?profile=notes');
    await upload(page, page.getByLabel('Files'), '<i id=planted>.json', JSON.stringify({ note: markup, [markup]: 1 }));
    await clickButton(page, 'Send');
    await getPanel(page, 'Accepted').getByRole('link').click();

    const expectEscaped = async (scope) => {
      await waitForText(scope, markup);
      expect(await page.locator('#planted').count()).toBe(0);
    };
    await expectEscaped(page.getByRole('alert'));
    await expectEscaped(getPanel(page, 'Log'));
    for (const view of ['Table', 'Tree', 'Text']) {
      await getPanel(page, 'Input').getByText(view, { exact: true }).click();
      await expectEscaped(getPanel(page, 'Input'));
    }
    await clickLink(page, 'Try this input in the editor');
    await expectEscaped(getPanel(page, 'Preview'));
    for (const name of ['Jobs', 'Profiles', 'Overview']) {
      await clickLink(page.getByRole('navigation', { name: 'Main' }), name);
      await page.getByRole('heading', { name, exact: true, level: 1 }).waitFor();
      await expectEscaped(page);
    }
  });

  test('an unknown job id shows an error', async () => {
    const page = await open('/jobs/999999999');
    await waitForText(page, 'There is no such job');
  });
});
