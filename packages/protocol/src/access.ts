export const ROLES = ['viewer', 'submitter', 'operator', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** The identity authenticated by a token or a session. */
export interface Principal {
  name: string;
  role: Role;
  /** The profiles that a submitter may send input to. */
  profiles: string[];
}

export function canSubmit({ role, profiles }: Principal, profile: string): boolean {
  return role === 'admin' || role === 'operator' || (role === 'submitter' && profiles.includes(profile));
}

/** The name prefix reserved for users from the OpenID Connect provider. */
export const OIDC_USER_PREFIX = 'oidc:';

/** The Control Center page that the provider redirects to. */
export const SIGN_IN_PAGE = '/sign-in';
