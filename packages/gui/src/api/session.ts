import type { SessionView } from '@yardmaster/api';
import type { Role } from '@yardmaster/protocol';
import { createContext, use } from 'react';

export const SessionContext = createContext<SessionView | null>(null);

export function useSession(): SessionView {
  return use(SessionContext)!;
}

const IMPLIED_ROLES: Record<Role, Role[]> = {
  viewer: ['viewer'],
  submitter: ['submitter'],
  operator: ['viewer', 'submitter', 'operator'],
  admin: ['viewer', 'submitter', 'operator', 'admin'],
};

/** Controls only which UI elements are shown. The API enforces authorization. */
export function hasRole({ role }: SessionView, requiredRole: Role): boolean {
  return IMPLIED_ROLES[role].includes(requiredRole);
}

export function useHasRole(requiredRole: Role): boolean {
  return hasRole(useSession(), requiredRole);
}
