import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { startApplication } from '../../support/operations.ts';

export const CLIENT = { oidcClientId: 'yardmaster', oidcClientSecret: 'client secret: 100% &+' };

/** Starts a real OIDC provider that requires PKCE. Its login page accepts any of `accounts` without a password. */
export async function startProvider(accounts: Record<string, object>, origin: string) {
  let serve;
  const server = await startApplication((request, response) => serve(request, response));
  // A different site from the Control Center's, so that the browser withholds SameSite=Strict cookies.
  const issuer = `http://localhost:${server.port}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: CLIENT.oidcClientId, client_secret: CLIENT.oidcClientSecret, redirect_uris: [`${origin}/sign-in`] },
    ],
    pkce: { required: () => true },
    claims: { profile: ['preferred_username', 'groups'], email: ['email'] },
    cookies: { keys: ['test'] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  });
  const endpoints = provider.callback();
  serve = async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return endpoints(request, response);
    if (request.method === 'GET') {
      response.setHeader('content-type', 'text/html');
      return response.end('<form method="post"><input name="account" aria-label="Account"></form>');
    }
    const accountId = new URLSearchParams(await text(request)).get('account')!;
    if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: CLIENT.oidcClientId });
    grant.addOIDCScope('openid profile email');
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  };
  return { issuer, close: server.close };
}
