import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import { confirmAction, clickLink, openAs, getPanel, getRow, waitForText, shareBrowser } from './tabs.ts';

if (chromiumPath) shareBrowser();

test.skipIf(!chromiumPath)('an operator follows an alert to its job, and dismisses the failure', async () => {
  const cluster = await startCluster({ workers: 1 });
  onTestFinished(() => cluster.destroy());
  await cluster.save(
    { name: 'orders', keep: { jobs: '90d' }, keys: { order: 'record.id' }, steps: [{ map: { n: 'record.n + 1' } }] },
    { name: 'on-call', watch: [{ for: 'failures' }] },
  );
  const { id } = await cluster.run('orders', { id: 'PO-4711', n: 'x' });
  const page = await openAs(cluster.url, 'admin', '/alerts');
  await waitForText(page, `job ${id} of orders has failed`);
  await clickLink(getRow(page, 'failures'), 'orders');
  await clickLink(page, id);
  await waitForText(getPanel(page, 'Business keys'), 'PO-4711');
  await confirmAction(page, 'Dismiss…', 'Dismiss the failure');
  await waitForText(page, 'Resolved by admin');
  await clickLink(page, 'PO-4711');
  await waitForText(page, 'order=PO-4711');
  await clickLink(page, 'Retention');
  await waitForText(getRow(page, 'orders'), '90 days');
  expect((await cluster.getJob(id)).resolution).toMatchObject({ by: 'admin' });
});
