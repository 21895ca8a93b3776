import { hostname } from 'node:os';
import { createOkResult, createWarning, type CheckContext, type CheckResult } from './finding.ts';
import type { NodeProbe } from './nodes.ts';

const TOLERANCE_MS = 2000;
const CLOCK_SYNC_HINT =
  'Turn time synchronisation on, as with "timedatectl set-ntp true", on both machines. ' +
  'Leases and timers are safe, but logs, dates in profiles and signed requests use the local clock.';

export function checkClock({ database }: CheckContext, probes: NodeProbe[]): CheckResult[] {
  if (!database?.postgres && probes.length === 0) return [createOkResult('there is no other to compare it with')];
  const localOffsetMs = database?.clockAheadMs ?? 0;
  const clocks = [
    { label: `this machine, ${hostname()},`, ms: localOffsetMs },
    ...probes.flatMap(({ node, aheadMs }) =>
      aheadMs === undefined ? [] : { label: node.name, ms: aheadMs + localOffsetMs },
    ),
  ];
  // A node's offset is measured through this machine's clock, so it gets twice the tolerance.
  const skewedClocks = clocks.filter(({ ms }, index) => Math.abs(ms) > TOLERANCE_MS * (index === 0 ? 1 : 2));
  if (skewedClocks.length === 0)
    return [createOkResult(`this machine${clocks.length > 1 ? ', the nodes' : ''} and the database agree`)];
  return skewedClocks.map(({ label, ms }) =>
    createWarning(
      `${label} is ${Math.round(Math.abs(ms) / 1000)} s ${ms > 0 ? 'ahead of' : 'behind'} the database`,
      CLOCK_SYNC_HINT,
    ),
  );
}
