import type { Settings } from '@yardmaster/node';
import { openPool } from '@yardmaster/connectors';
import { getErrorMessage, getMonotonicMs, RequestError } from '@yardmaster/protocol';
import type { Configuration } from 'openid-client';

const TIMEOUT_SECONDS = 10;
const DISCOVERY_TTL_MS = 5 * 60_000;

/** Binds the provider's response to the browser that started the sign-in. */
export interface Challenge {
  redirectUri: string;
  verifier: string;
  state: string;
  nonce: string;
}

export interface Identity {
  /** The provider's stable, unique user id. */
  subject: string;
  name: string;
  /** Absent if the provider omits this claim. */
  groups: unknown[] | undefined;
}

const importOidcClient = () => import('openid-client');

/** A claim's own name may have dots, as a URL does. */
function getClaim(claims: Record<string, unknown>, path: string): unknown {
  const step = (within: unknown, key: string): unknown => (within as Record<string, unknown> | undefined)?.[key];
  return claims[path] ?? path.split('.').reduce(step, claims) ?? undefined;
}

function describeError(error: unknown): string {
  const { error: code, error_description: description, cause } = error as Record<string, unknown>;
  if (typeof code === 'string') return typeof description === 'string' ? `${code} (${description})` : code;
  return getErrorMessage(cause instanceof Error ? cause : error);
}

/** A stateless OpenID Connect client that uses the authorization code flow with PKCE. */
export class IdentityProvider {
  #pool: ReturnType<typeof openPool> | undefined;
  #cachedDiscovery: { configuration: Promise<Configuration>; until: number } | undefined;
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Returns the authorization URL to which the browser is redirected. */
  async begin(redirectUri: string): Promise<{ url: string; challenge: Challenge }> {
    const [oidc, configuration] = await Promise.all([importOidcClient(), this.#getConfiguration()]);
    const [verifier, state, nonce] = [oidc.randomPKCECodeVerifier(), oidc.randomState(), oidc.randomNonce()];
    const url = oidc.buildAuthorizationUrl(configuration, {
      redirect_uri: redirectUri,
      scope: [...new Set(['openid', ...this.#settings.oidcScopes])].join(' '),
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
      state,
      nonce,
    });
    return { url: url.href, challenge: { redirectUri, verifier, state, nonce } };
  }

  /** `query` is the query string of the provider's redirect. */
  async finish(challenge: Challenge, query: string): Promise<Identity> {
    const { oidcGroupsClaim, oidcNameClaim } = this.#settings;
    const [oidc, configuration] = await Promise.all([importOidcClient(), this.#getConfiguration()]);
    try {
      const tokens = await oidc.authorizationCodeGrant(
        configuration,
        Object.assign(new URL(challenge.redirectUri), { search: query }),
        { pkceCodeVerifier: challenge.verifier, expectedState: challenge.state, expectedNonce: challenge.nonce },
      );
      const token = tokens.claims()!;
      const isComplete = [oidcGroupsClaim, oidcNameClaim].every((claim) => getClaim(token, claim) !== undefined);
      const needsUserInfo = !isComplete && configuration.serverMetadata().userinfo_endpoint;
      const claims = {
        ...(needsUserInfo && (await oidc.fetchUserInfo(configuration, tokens.access_token, token.sub))),
        ...token,
      };
      const groups = getClaim(claims, oidcGroupsClaim);
      const name = [getClaim(claims, oidcNameClaim), claims.email].find((one) => typeof one === 'string' && one !== '');
      return {
        subject: `${token.iss} ${token.sub}`,
        name: (name as string | undefined) ?? token.sub,
        groups: groups === undefined ? undefined : [groups].flat(),
      };
    } catch (error) {
      throw new RequestError(401, `the identity provider did not confirm the sign-in: ${describeError(error)}`);
    }
  }

  #getConfiguration(): Promise<Configuration> {
    if (this.#cachedDiscovery && getMonotonicMs() < this.#cachedDiscovery.until)
      return this.#cachedDiscovery.configuration;
    const configuration = this.#discover().catch((error: unknown) => {
      this.#cachedDiscovery = undefined;
      throw new RequestError(
        503,
        `cannot use the identity provider ${this.#settings.oidcIssuer}: ${describeError(error)}`,
      );
    });
    this.#cachedDiscovery = { configuration, until: getMonotonicMs() + DISCOVERY_TTL_MS };
    return configuration;
  }

  async #discover(): Promise<Configuration> {
    const oidc = await importOidcClient();
    const { oidcIssuer, oidcClientId, oidcClientSecret: secret } = this.#settings;
    const issuer = new URL(oidcIssuer!);
    const dispatcher = await (this.#pool ??= openPool(undefined, TIMEOUT_SECONDS * 1000));
    return oidc.discovery(
      issuer,
      oidcClientId!,
      undefined,
      (server, ...request) => {
        if (secret === undefined) return oidc.None()(server, ...request);
        const supportsBasic = server.token_endpoint_auth_methods_supported?.includes('client_secret_basic') ?? true;
        return (supportsBasic ? oidc.ClientSecretBasic : oidc.ClientSecretPost)(secret)(server, ...request);
      },
      {
        timeout: TIMEOUT_SECONDS,
        // The settings allow plain HTTP on loopback only.
        execute: issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : [],
        // The pool goes through the proxy that the environment names.
        [oidc.customFetch]: (url, request) => fetch(url, { ...request, dispatcher } as unknown as RequestInit),
      },
    );
  }
}
