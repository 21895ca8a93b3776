import { request as send } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { startApplication } from '../../support/operations.ts';
import { chromiumPath } from './chromium.ts';
import { CLIENT, startProvider } from './identity-provider.ts';
import { logIn, openTab, clickButton, waitForText, findSeriousViolations, shareBrowser } from './tabs.ts';

describe.skipIf(!chromiumPath)('single sign-on', () => {
  shareBrowser();
  const accounts = {
    1: { preferred_username: 'admin', groups: ['desk'] },
    2: { email: 'night-shift@example.com', groups: ['desk', 'operations'] },
    3: { preferred_username: 'admin', groups: ['it'] },
    4: { preferred_username: 'mover', groups: ['it'] },
    5: { preferred_username: 'groupless' },
  };
  let cluster, provider, balancer, url;

  beforeAll(async () => {
    let requestCount = 0;
    balancer = await startApplication((request, response) => {
      const running = cluster.controllers.filter(({ isRunning }) => isRunning);
      const { method, headers } = request;
      const upstreamRequest = send(
        running[requestCount++ % running.length].url + request.url,
        { method, headers },
        (callback) => callback.pipe(response.writeHead(callback.statusCode, callback.headers)),
      );
      request.pipe(upstreamRequest.on('error', () => response.destroy()));
    });
    url = `http://127.0.0.1:${balancer.port}`;
    provider = await startProvider(accounts, url);
    const settings = { ...CLIENT, oidcIssuer: provider.issuer, oidcRoles: 'it=admin,operations=operator,desk=viewer' };
    cluster = await startCluster({ controllers: 2, workers: 0, settings });
  });
  afterAll(async () => {
    await cluster?.destroy();
    for (const server of [provider, balancer]) server?.close();
  });

  async function openProviderLogin(path = '/') {
    const page = await openTab(url, provider.issuer);
    await page.goto(path);
    await clickButton(page, 'Use single sign-on');
    await page.getByLabel('Account', { exact: true }).waitFor();
    return page;
  }

  async function submitAccount(page, account) {
    await page.getByLabel('Account', { exact: true }).fill(String(account));
    await page.keyboard.press('Enter');
    await page.getByRole('navigation', { name: 'Main' }).or(page.getByRole('alert')).first().waitFor();
    return page;
  }

  const signIn = async (account) => submitAccount(await openProviderLogin(), account);
  const getSession = async (page) => (await page.request.get('/api/session')).json();

  test("a provider's user is never the local one of that name, and nobody takes their name over", async () => {
    const page = await signIn(1);
    expect(await getSession(page)).toMatchObject({ name: 'oidc:admin', role: 'viewer' });
    expect((await page.request.get('/api/users')).status()).toBe(403);
    await waitForText(await signIn(3), /has signed in as "oidc:admin" before/);
    expect((await getSession(page)).role).toBe('viewer');

    const password = 'a password of its own';
    await expect(cluster.api('PATCH', '/users/oidc:admin', { password })).rejects.toThrow('identity provider');
    expect((await page.request.post('/api/session', { data: { user: 'oidc:admin', password } })).status()).toBe(401);
    await cluster.api('DELETE', '/users/oidc:admin');
    expect((await getSession(page)).status).toBe(401);
  });

  test("a change of groups applies to all of the user's sessions from their next sign-in", async () => {
    const first = await signIn(4);
    expect((await getSession(first)).role).toBe('admin');
    await expect(cluster.api('DELETE', '/users/admin')).rejects.toThrow('the last admin');
    accounts[4].groups = ['desk'];
    await signIn(4);
    expect((await getSession(first)).role).toBe('viewer');
    accounts[4].groups = ['elsewhere'];
    await waitForText(await signIn(4), /none of their groups has a role/);
    expect((await getSession(first)).status).toBe(401);
    const { items } = await cluster.api('GET', '/audit?actor=oidc:mover');
    expect(items.map(({ action }) => action)).toEqual(['session.refuse', 'session.login', 'session.login']);
  });

  test('a rejection gives its reason, and password login still works', async () => {
    await waitForText(await signIn(5), /sent no claim "groups"/);
    const page = await signIn('nobody');
    await waitForText(page, /access_denied/);
    expect(await findSeriousViolations(page)).toEqual([]);
    await logIn(page);
    await page.getByRole('navigation', { name: 'Main' }).waitFor();
  });

  test("the provider's response is valid once, and only in the browser that began the sign-in", async () => {
    const page = await openProviderLogin();
    const callbackRequest = page.waitForRequest(/\/sign-in\?/);
    await submitAccount(page, 2);
    const callback = (await callbackRequest).url();
    const otherBrowserTab = await openTab(url);
    await otherBrowserTab.goto(callback);
    await waitForText(otherBrowserTab, /not begun in this browser/);
    const other = await openProviderLogin();
    await other.goto(callback);
    await waitForText(other, /did not confirm the sign-in/);
    expect((await getSession(other)).status).toBe(401);
  });

  test('one controller finishes what another began, with the highest role, on the requested page', async () => {
    const page = await openProviderLogin('/jobs?status=failed');
    await (await cluster.getLeader()).stop();
    await submitAccount(page, 2);
    await page.getByRole('heading', { name: 'Jobs', exact: true }).waitFor();
    expect(page.url()).toBe(`${url}/jobs?status=failed`);
    expect(await getSession(page)).toMatchObject({ name: 'oidc:night-shift@example.com', role: 'operator' });
    await clickButton(page, 'Account of oidc:night-shift@example.com');
    await page.getByRole('menuitem', { name: 'Log out' }).click();
    await page.getByRole('button', { name: 'Use single sign-on' }).waitFor();
  });
});
