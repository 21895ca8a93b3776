import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { startWebService } from '../../support/web-service.ts';
import { chromiumPath } from './chromium.ts';
import { confirmAction, openAs, clickButton, getRow, waitForText, shareBrowser } from './tabs.ts';

describe.skipIf(!chromiumPath)('switches and shared state', () => {
  shareBrowser();
  let cluster, web;
  beforeAll(async () => void ([cluster, web] = await Promise.all([startCluster({ workers: 1 }), startWebService()])));
  afterAll(async () => {
    web?.close();
    await cluster?.destroy();
  });

  test('a response is switched, and a target that is down is shown', async () => {
    const { url } = web.at(() => ({ status: 503 }));
    await cluster.save(
      {
        name: 'orders',
        agent: { type: 'file', directory: 'in' },
        responses: [{ type: 'file', id: 'archive', directory: 'out' }],
      },
      { name: 'invoices', retry: { attempts: 100 }, responses: [{ type: 'http', id: 'erp', url }] },
    );
    await cluster.submit('invoices', 'x');
    const page = await openAs(cluster.url, 'admin', '/switches');
    await clickButton(page, 'Switch off archive of orders');
    await waitForText(getRow(page, 'archive'), 'switched it off');
    const id = await cluster.submit('orders', 'x');
    await waitForText(getRow(page, 'erp'), 'answered 503');
    await getRow(page, 'archive').getByRole('link', { name: '1', exact: true }).waitFor();
    await clickButton(page, 'Switch on archive of orders');
    await expect.poll(async () => (await cluster.getJob(id)).status).toBe('succeeded');
  });

  test('a key is added, changed and removed', async () => {
    const page = await openAs(cluster.url, 'admin', '/state');
    await clickButton(page, 'New key');
    await page.getByRole('dialog').getByLabel('Key').fill('rate/USD');
    await page.getByRole('dialog').getByLabel('Value').fill('12345678901234567891');
    await clickButton(page, 'Save');
    await waitForText(getRow(page, 'rate/USD'), '12345678901234567891');
    await clickButton(page, 'Edit rate/USD');
    await page.getByRole('dialog').getByLabel('Value').fill('"<b>closed</b>"');
    await clickButton(page, 'Save');
    await waitForText(getRow(page, 'rate/USD'), '<b>closed</b>');
    await confirmAction(page, 'Delete rate/USD', 'Delete');
    await waitForText(page, 'No keys here');
  });
});
