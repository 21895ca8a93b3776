// Read-only checks for conditions that prevent nodes from starting or working on this machine.
import { getErrorMessage } from '@yardmaster/protocol';
import { previewJoinSettings } from '../membership/resolve-settings.ts';
import type { Flags } from '../config/setting-specs.ts';
import { readSettingsWithoutSecretCheck, type Settings } from '../config/settings.ts';
import { checkClock } from './clock.ts';
import { checkDatabase } from './database.ts';
import { checkDisk } from './disk.ts';
import { createProblem, type CheckName, type Finding, type CheckResult } from './finding.ts';
import { probeNode } from './nodes.ts';
import { checkPorts, type StartPlan } from './ports.ts';
import { checkSecret } from './secret.ts';
import { checkVersions } from './versions.ts';

export type { Finding, StartPlan };

const JOIN_HINT =
  "Start a controller, open the firewall to its message port, and give this node the controller's YARDMASTER_SECRET.";

function toFindings(results: Partial<Record<CheckName, Iterable<CheckResult>>>): Finding[] {
  return Object.entries(results).flatMap(([check, checkResults]) =>
    [...checkResults].map((result) => ({ check: check as CheckName, ...result })),
  );
}

export async function runChecks(plan: StartPlan, flags: Flags): Promise<Finding[]> {
  let settings: Settings;
  try {
    settings = readSettingsWithoutSecretCheck(plan.controller ? 'controller' : 'worker', flags);
  } catch (error) {
    return toFindings({
      settings: [createProblem(getErrorMessage(error), 'Correct that, and run this again for the other checks.')],
    });
  }
  try {
    if (!plan.controller) settings = await previewJoinSettings(settings, flags);
  } catch (error) {
    return toFindings({ nodes: [createProblem(`cannot join: ${getErrorMessage(error)}`, JOIN_HINT)] });
  }
  const { results, inspection } = await checkDatabase(settings.database);
  const context = { settings, database: inspection };
  const probes = await Promise.all((inspection?.running ?? []).map(probeNode));
  return toFindings({
    versions: checkVersions(context),
    database: results,
    secret: await checkSecret(context),
    ports: await checkPorts(context, plan),
    nodes: probes.map(({ result }) => result),
    clock: checkClock(context, probes),
    disk: await checkDisk(context),
  });
}
