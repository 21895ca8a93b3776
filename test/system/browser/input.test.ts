import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import {
  confirmAction,
  clickLink,
  openAs,
  clickButton,
  getRow,
  waitForText,
  findSeriousViolations,
  shareBrowser,
} from './tabs.ts';

describe.skipIf(!chromiumPath)('input', () => {
  shareBrowser();
  let cluster;
  beforeAll(async () => void (cluster = await startCluster({ workers: 1 })));
  afterAll(() => cluster?.destroy());

  test('the overview leads to unresolved input, which is assigned or dismissed', async () => {
    const agent = { type: 'file', directory: 'in/mixed', stableFor: '0s' };
    await cluster.save({ name: 'orders', agent, claim: { name: 'order-*' }, duplicates: { within: '1h' } });
    await cluster.run('orders', 'same');
    for (const name of ['misnamed.csv', 'stray.txt']) await cluster.putFile(`in/mixed/${name}`, 'same');
    await expect.poll(() => cluster.getStats('@in/mixed')).toMatchObject({ failed: 2 });
    const { items } = await cluster.api('GET', '/unresolved');
    const getJobId = (file: string) => items.find(({ name }) => name === file).id;

    const page = await openAs(cluster.url, 'admin', '/');
    await page.getByRole('link', { name: /Input is unresolved/ }).click();
    await waitForText(getRow(page, 'stray.txt'), 'orders: the name is not order-*');
    expect(await findSeriousViolations(page)).toEqual([]);
    await confirmAction(page, `Assign ${getJobId('misnamed.csv')}`, 'Assign');
    await clickButton(page, `Dismiss ${getJobId('stray.txt')}`);
    await clickButton(page.getByRole('dialog'), 'Dismiss');
    await waitForText(page, 'Nothing is unresolved');

    await clickLink(page, 'Duplicates');
    await waitForText(page, `${getJobId('misnamed.csv')}.claimed`);
    await clickLink(page, 'Limits');
    await waitForText(page, 'of 10,000,000 jobs');
  });
});
