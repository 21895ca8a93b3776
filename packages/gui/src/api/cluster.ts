import type { UseQueryResult } from '@tanstack/react-query';
import type { NodeView, Overview, ProfileSummary } from '@yardmaster/api';
import { isPresent } from '@yardmaster/protocol';
import { useAllPages, useApi } from './queries.ts';

/** The shell polls this query for every page. */
export function useOverview(refetchInterval?: number): UseQueryResult<Overview> {
  return useApi('GET /overview', { refetchInterval });
}

export function useProfiles(refetchInterval?: number): UseQueryResult<ProfileSummary[]> {
  return useAllPages('GET /profiles', { refetchInterval });
}

/** The leader, its backups by priority, then workers by name. */
export function sortNodes(nodes: NodeView[]): NodeView[] {
  return nodes.toSorted(
    (a, b) =>
      a.role.localeCompare(b.role) ||
      Number(b.leader) - Number(a.leader) ||
      Number(a.state === 'left') - Number(b.state === 'left') ||
      b.priority - a.priority ||
      a.name.localeCompare(b.name, 'en', { numeric: true }),
  );
}

export function getRoleLabel(node: NodeView): string {
  if (node.role === 'worker' || !isPresent(node)) return node.role;
  return node.leader ? 'leader' : 'backup';
}
