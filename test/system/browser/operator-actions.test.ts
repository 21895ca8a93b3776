import { describe, expect, test } from 'vitest';
import { shareCluster } from '../../support/shared-cluster.ts';
import { PASSWORD } from '../../support/cluster.ts';
import { chromiumPath } from './chromium.ts';
import { openAs, getPanel, clickButton, getRow, waitForText, shareBrowser } from './tabs.ts';

describe.skipIf(!chromiumPath)('operator actions', () => {
  shareBrowser();
  let cluster;
  shareCluster({ workers: 1 }, (started) => (cluster = started));
  const open = (path) => openAs(cluster.url, 'admin', path);
  const getButton = (scope, name) => scope.getByRole('button', { name, exact: true });
  const waitForStatus = (page, status) => page.locator('.page-head').getByText(status, { exact: true }).waitFor();

  /** Returns the list to which the URL of each further POST of `page` is added. */
  function recordPosts(page) {
    const urls: string[] = [];
    page.on('request', (request) => request.method() === 'POST' && urls.push(request.url()));
    return urls;
  }

  /** Resolves with the id of a failed job that succeeds if it runs again. */
  async function createFailure(name) {
    await cluster.save({ name, steps: [{ script: 'throw new Error("mistake")' }] });
    const { id } = await cluster.run(name, {});
    await cluster.save({ name });
    return id;
  }

  const doubleClicks = {
    'a double click': (button) => button.dblclick(),
    'two clicks before a render': (button) => button.evaluate((element) => [element.click(), element.click()]),
  };

  describe.each(Object.entries(doubleClicks))('%s', (title, clickTwice) => {
    const prefix = title.replaceAll(' ', '-');

    test('on Send creates one job', async () => {
      await cluster.save({ name: `${prefix}-send` });
      const page = await open(`/send?profile=${prefix}-send`);
      await expect.poll(() => page.getByLabel('Profile').inputValue()).toBe(`${prefix}-send`);
      await page.getByLabel('Or paste the input').fill('order');
      const posts = recordPosts(page);
      await clickTwice(getButton(page, 'Send'));
      await waitForText(getPanel(page, 'Accepted'), 'succeeded');
      expect(posts).toHaveLength(1);
    });

    test('on Replay creates one job', async () => {
      const page = await open(`/jobs/${await createFailure(`${prefix}-replay`)}`);
      await clickButton(page, 'Replay…');
      const posts = recordPosts(page);
      await clickTwice(getButton(page, 'Replay as a new job'));
      await waitForStatus(page, 'succeeded');
      expect(posts).toHaveLength(1);
    });
  });

  test('the second click of a double click is ignored after the action has ended', async () => {
    const page = await open('/retention');
    const posts = recordPosts(page);
    await getButton(page, 'Clean up now').hover();
    await Promise.all([page.waitForResponse('**/retention/clean'), page.mouse.down().then(() => page.mouse.up())]);
    await page.waitForResponse('**/api/retention');
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await page.reload();
    expect(posts).toHaveLength(1);
  });

  test('Send after a lost response creates no second job', async () => {
    await cluster.save({ name: 'lost' });
    const page = await open('/send?profile=lost');
    await page.route('**/lost/jobs', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.getByLabel('Or paste the input').fill('order');
    await expect.poll(() => page.getByLabel('Profile').inputValue()).toBe('lost');
    await clickButton(page, 'Send');
    await waitForText(page, 'The controller does not respond');
    await clickButton(page, 'Send');
    await waitForText(getPanel(page, 'Accepted'), 'succeeded');
    expect(await cluster.listJobs('profile=lost')).toHaveLength(1);
  });

  test("Retry of a resolved failure shows the server's reason, and runs only once confirmed", async () => {
    const id = await createFailure('dismissed');
    const page = await open(`/jobs/${id}`);
    await cluster.api('POST', `/jobs/${id}/dismiss?note=mailed`);
    const dialog = page.getByRole('dialog', { name: 'Retry anyway?' });
    await clickButton(page, 'Retry');
    await waitForText(dialog, 'has been resolved by token:admin (mailed)');
    await clickButton(dialog, 'Back');
    await dialog.waitFor({ state: 'hidden' });
    expect((await cluster.getJob(id)).status).toBe('failed');

    await clickButton(page, 'Retry');
    await clickButton(dialog, 'Retry anyway');
    await waitForStatus(page, 'succeeded');
  });

  test('Replay of a job that someone else has just replayed asks first', async () => {
    const id = await createFailure('replayed');
    const page = await open(`/jobs/${id}`);
    await clickButton(page, 'Replay…');
    const other = await cluster.api('POST', `/jobs/${id}/replay`);
    await clickButton(page, 'Replay as a new job');
    const dialog = page.getByRole('dialog', { name: 'Replay anyway?' });
    await waitForText(dialog, `has been replayed as job ${other.id}`);
    expect(await cluster.listJobs('profile=replayed')).toHaveLength(2);
    await clickButton(dialog, 'Replay anyway');
    await waitForStatus(page, 'succeeded');
    expect(await cluster.listJobs('profile=replayed')).toHaveLength(3);
  });

  describe('a dialog does not overwrite a change that was made while it was open', () => {
    /** `change` runs while the dialog is open, and the page has shown `changedText` before `verb` is pressed. */
    async function expectConflict(page, { opener, verb, change, changedText }) {
      await clickButton(page, opener);
      const dialog = page.getByRole('dialog');
      await getButton(dialog, verb).waitFor();
      await change();
      if (changedText) await page.getByText(changedText).first().waitFor({ state: 'attached' });
      await clickButton(dialog, verb);
      await waitForText(dialog, 'in the meantime');
    }

    test.each([
      ['Edit', 'Save'],
      ['Delete', 'Delete'],
    ])('%s of a long state value', async (opener, verb) => {
      const setValue = (letter) => cluster.api('PUT', '/state/long', JSON.stringify(letter.repeat(20_000)));
      await setValue('a');
      const change = () => setValue('b');
      await expectConflict(await open('/state'), { opener: `${opener} long`, verb, change, changedText: 'bbbbb' });
      expect((await cluster.api('GET', '/state/long')).json).toContain('bbbbb');
    });

    test.each([
      ['Roll back to this', 'Roll back', 'rolled-back'],
      ['Delete deleted', 'Delete', 'deleted'],
    ])('"%s" of a profile', async (opener, verb, name) => {
      const save = (description) => cluster.save({ name, description });
      await save('first');
      await save('second');
      const page = await open(`/profiles/${name}/versions?version=1`);
      const change = async () => {
        await save('third');
        await page.waitForResponse(
          async (response) => response.url().endsWith(name) && (await response.json()).version === 3,
        );
      };
      await expectConflict(page, { opener, verb, change });
      expect((await cluster.api('GET', `/profiles/${name}`)).source).toContain('third');
    });

    test('Edit of a user', async () => {
      await cluster.api('POST', '/users', { name: 'clerk', password: PASSWORD, role: 'admin' });
      const page = await open('/admin');
      await getRow(page, 'clerk').waitFor();
      const change = () => cluster.api('PATCH', '/users/clerk', { role: 'viewer' });
      await expectConflict(page, { opener: 'Edit clerk', verb: 'Save', change });
    });
  });
});
