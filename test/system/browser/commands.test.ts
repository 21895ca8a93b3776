import { afterAll, beforeAll, describe, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import { openAs, getPanel, clickButton, getRow, waitForText, shareBrowser } from './tabs.ts';

describe.skipIf(!chromiumPath)('commands', () => {
  shareBrowser();
  let cluster;
  beforeAll(async () => void (cluster = await startCluster({ workers: 1 })));
  afterAll(() => cluster?.destroy());

  test("a command is run with arguments, and each node's result is shown", async () => {
    const source = `export function command({ node, args }) {
      if (node.role === 'controller') throw new Error('no cache here');
      return { removed: args.days };
    }`;
    await cluster.api('PUT', '/modules/clear-cache', source);
    const page = await openAs(cluster.url, 'admin', '/commands');
    await clickButton(page, 'Run clear-cache');
    const dialog = page.getByRole('dialog');
    await dialog.getByLabel('Arguments').fill('{"days": 30}');
    await waitForText(dialog, 'worker-1');
    await clickButton(dialog, 'Run');
    const results = getPanel(page, 'Run 1: clear-cache');
    await waitForText(getRow(results, 'worker-1'), '{"removed":30}');
    await waitForText(getRow(results, 'controller-1'), 'no cache here');
  });
});
