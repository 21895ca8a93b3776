import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import { clickLink, openAs, getPanel, getRow, waitForText, findSeriousViolations, shareBrowser } from './tabs.ts';

describe.skipIf(!chromiumPath)('the API reference', () => {
  shareBrowser();
  let cluster;
  beforeAll(async () => void (cluster = await startCluster({ workers: 0 })));
  afterAll(() => cluster?.destroy());

  test('lists every call, finds one, and shows its fields', async () => {
    const { paths } = await cluster.api('GET', '/openapi.json');
    const page = await openAs(cluster.url, 'admin', '/reference');
    const links = page.getByRole('table', { name: 'Calls' }).getByRole('link');
    await expect.poll(() => links.count()).toBe(Object.values(paths).flatMap(Object.keys).length);
    expect(await findSeriousViolations(page)).toEqual([]);

    await page.getByLabel('Search calls').fill('post name}/jobs');
    await expect.poll(() => links.count()).toBe(1);
    await clickLink(page, '/api/profiles/{name}/jobs');
    await waitForText(page, `curl -X POST "${cluster.url}/api/profiles/NAME/jobs"`);
    await waitForText(getRow(getPanel(page, 'Parameters'), 'Idempotency-Key'), 'makes no second job');
    await waitForText(getRow(getPanel(page, '200 OK'), 'error.message'), 'string');
    expect(await findSeriousViolations(page)).toEqual([]);
    await page.reload();
    await waitForText(page, 'submitter, operator, admin');
  });
});
