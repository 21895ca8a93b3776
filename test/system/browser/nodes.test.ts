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

describe.skipIf(!chromiumPath)('nodes', () => {
  shareBrowser();
  let cluster;
  beforeAll(async () => void (cluster = await startCluster({ controllers: 2, workers: 1 })));
  afterAll(() => cluster?.destroy());
  const getNodeRow = (page, name) => getRow(page.getByRole('table', { name: 'Nodes' }), name);

  test('the first page names every node, and empty pages say what to do', async () => {
    const page = await openAs(cluster.url, 'admin', '/');
    for (const { name } of cluster.nodes) await waitForText(getPanel(page, 'Cluster'), name);
    await waitForText(page, 'Nothing needs attention');
    await clickLink(page, 'Jobs');
    await clickLink(page, 'Go to the profiles');
    await waitForText(page, 'Choose “New profile”');
  });

  test('a hidden tab sends no requests, and refreshes when it is shown', async () => {
    const page = await openAs(cluster.url, 'admin', '/');
    await page.clock.install();
    await page.reload();
    await page.locator('.recharts-surface').first().waitFor();
    const setVisibility = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'visibilityState', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
      }, value);
    await setVisibility('hidden');
    await page.evaluate(() => {
      const original = fetch;
      window.requestedUrls = [];
      window.fetch = (url, init) => (window.requestedUrls.push(url), original(url, init));
    });
    await page.clock.runFor(12_000);
    expect(await page.evaluate('requestedUrls')).toEqual([]);
    await setVisibility('visible');
    await expect.poll(() => page.evaluate('requestedUrls')).toContain('/api/overview');
  });

  test('a worker is drained and resumed', async () => {
    const page = await openAs(cluster.url, 'admin', '/nodes');
    await confirmAction(page, 'Drain worker-1', 'Drain');
    await waitForText(getNodeRow(page, 'worker-1'), 'drained');
    await clickButton(page, 'Resume worker-1');
    await waitForText(getNodeRow(page, 'worker-1'), 'active');
    await getRow(getPanel(page, 'Cluster events'), /worker-1.*drain/)
      .first()
      .waitFor();
  });

  test('pages keep working after a failover, with no new login', async () => {
    const leader = await cluster.getLeader();
    const backup = cluster.controllers.find((node) => node !== leader);
    const [onLeader, onBackup] = [
      await openAs(leader.url, 'admin', '/nodes'),
      await openAs(backup.url, 'admin', '/nodes'),
    ];
    await waitForText(getNodeRow(onLeader, leader.name), 'leader');

    await leader.kill();
    await waitForText(getNodeRow(onBackup, backup.name), 'leader');
    await waitForText(onLeader, 'Connection to the cluster lost');
    const backupLink = onLeader.getByRole('link', { name: `Open on ${backup.name}` });
    expect(await backupLink.getAttribute('href')).toBe(`${backup.url}/nodes`);

    await leader.start();
    await onLeader.getByText('Connection to the cluster lost').waitFor({ state: 'detached' });
    await waitForText(getNodeRow(onLeader, backup.name), 'leader');
    await waitForText(getNodeRow(onBackup, leader.name), 'backup');
  });

  test('a rolling restart shows its progress to the end', async () => {
    const before = cluster.nodes.map(({ pid }) => pid);
    const page = await openAs(cluster.url, 'admin', '/nodes');
    await confirmAction(page, 'Rolling restart', 'Restart');
    await waitForText(getPanel(page, 'Rolling restart'), /running: \d of 3/);
    await page.getByText('done: 3 of 3 restarted').waitFor({ timeout: 150_000 });
    expect(await findSeriousViolations(page)).toEqual([]);
    expect(cluster.nodes.filter(({ pid }) => before.includes(pid))).toEqual([]);
  });
});
