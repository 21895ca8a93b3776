import type { Principal, Role } from '@yardmaster/protocol';

const GROUP_RULE_PATTERN = /^(.+)=(?:(admin|operator|viewer)|submitter:([\w-]+(?:\+[\w-]+)*))$/;
const ROLES_BY_PRIVILEGE: Role[] = ['admin', 'operator', 'viewer', 'submitter'];

export function isGroupRule(text: string): boolean {
  return GROUP_RULE_PATTERN.test(text);
}

/**
 * Returns the highest role that `rules` (the setting `oidcRoles`) grant to any of `groups`. Submitter profiles are
 * merged.
 */
export function resolveGroupPermissions(rules: string[], groups: unknown[]): Omit<Principal, 'name'> | undefined {
  const granted = rules.flatMap((rule) => {
    const [, group, role = 'submitter', profiles] = GROUP_RULE_PATTERN.exec(rule)!;
    return group === '*' || groups.includes(group) ? { role, profiles: profiles?.split('+') ?? [] } : [];
  });
  const role = ROLES_BY_PRIVILEGE.find((candidate) => granted.some((grant) => grant.role === candidate));
  const profiles = role === 'submitter' ? granted.flatMap((grant) => grant.profiles) : [];
  return role && { role, profiles: [...new Set(profiles)] };
}
