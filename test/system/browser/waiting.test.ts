import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import {
  confirmAction,
  clickLink,
  openAs,
  getPanel,
  clickButton,
  getRow,
  waitForText,
  findSeriousViolations,
  shareBrowser,
} from './tabs.ts';

describe.skipIf(!chromiumPath)('tasks, keys and waits', () => {
  shareBrowser();
  let cluster;
  const open = (path) => openAs(cluster.url, 'admin', path);
  async function inspect(page, title) {
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `light-${title}.png`) });
    expect(await findSeriousViolations(page)).toEqual([]);
  }

  beforeAll(async () => {
    cluster = await startCluster({ workers: 1 });
    const read = { format: 'json' };
    const form = {
      approved: { type: 'boolean', label: 'Approve the order' },
      limit: { type: 'number', label: 'New credit limit', min: 0, optional: true },
      terms: { type: 'choice', options: ['prepaid', '30 days'] },
      comment: { type: 'text', optional: true },
    };
    const title = 'Approve order ${record.id} of ${record.customer}';
    const description = 'The order is above the credit limit.';
    await cluster.save(
      { name: 'approved' },
      {
        name: 'approval',
        read,
        responses: [{ type: 'task', title, description, form, due: '2d', profile: 'approved' }],
      },
      { name: 'stock', orderBy: 'input.query.site', steps: [{ set: { twice: 'record.qty * 2' } }] },
      {
        name: 'purchase',
        read,
        responses: [{ type: 'wait', key: 'po-${record.id}', timeout: '2d', profile: 'approved' }],
      },
    );
  });
  afterAll(() => cluster?.destroy());

  test('a task is found in the inbox and completed through its form', async () => {
    const { id } = await cluster.run('approval', {
      id: 4711,
      customer: '<b>Nordhafen</b>',
      lines: [{ sku: 'A-1', qty: 40 }],
    });
    const page = await open('/tasks');
    await getRow(page, 'any operator').waitFor();
    await inspect(page, 'inbox');
    await clickLink(page, 'Approve order 4711 of <b>Nordhafen</b>');
    await page.getByLabel('Yes').check();
    await page.getByLabel('terms').selectOption('30 days');
    await page.getByLabel('New credit limit').fill('1,5');
    await inspect(page, 'task');
    await clickButton(page, 'Complete');
    await waitForText(page, '"limit" must be a number');
    await page.getByLabel('New credit limit').fill('12345678901234567891.5');
    await clickButton(page, 'Complete');
    await waitForText(page, 'No open task is here');
    expect(await cluster.getPayload(`${id}.1`, 'input')).toContain(
      '"result":{"approved":true,"limit":12345678901234567891.5,"terms":"30 days","comment":null}',
    );
  });

  test('the overview leads to a stuck key, and skipping frees it', async () => {
    const bad = await cluster.run('stock', { qty: 'many' }, 'site=north');
    const next = await cluster.submit('stock', { qty: 1 }, 'site=north');
    const page = await open('/');
    await getPanel(page, 'Needs attention')
      .getByRole('link', { name: /Ordering key is stuck/ })
      .click();
    await getRow(page, 'north').waitFor();
    await inspect(page, 'keys');
    await confirmAction(page, `Skip job ${bad.id}`, 'Skip it');
    await expect.poll(async () => (await cluster.getJob(next)).status).toBe('succeeded');
  });

  test("a job's page shows what its chain waits for, and cancels it", async () => {
    const { id } = await cluster.run('purchase', { id: 17 });
    const page = await open(`/jobs/${id}`);
    await waitForText(getPanel(page, 'The chain waits'), 'a message with the key "po-17"');
    await inspect(page, 'job-chain-waits');
    await confirmAction(page, 'Cancel chain', 'Cancel the chain');
    await getPanel(page, 'The chain waits').waitFor({ state: 'detached' });
    expect((await cluster.api('GET', `/waits?root=${id}&status=cancelled`)).items).toHaveLength(1);
  });
});
