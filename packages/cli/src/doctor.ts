import { runChecks, type Finding, type StartPlan } from '@yardmaster/node/doctor';
import { Printer } from './remote/printer.ts';

function formatFinding(finding: Finding): string {
  const prefix = finding.status.padEnd(9) + finding.check.padEnd(10);
  const text = finding.status === 'ok' ? finding.message : `${finding.message}\nFix: ${finding.fix}`;
  return prefix + text.replaceAll('\n', `\n${' '.repeat(prefix.length)}`);
}

/** Prints the findings, and resolves false if one is a problem. */
export async function runDoctor(plan: StartPlan, options: Record<string, unknown>, json = false): Promise<boolean> {
  const flags = Object.fromEntries(Object.entries(options).map(([name, value]) => [name, String(value)]));
  const findings = await runChecks(plan, flags);
  const countByStatus = (expected: Finding['status']) => findings.filter(({ status }) => status === expected).length;
  const [problems, warnings] = [countByStatus('problem'), countByStatus('warning')];
  const summary = problems + warnings === 0 ? 'All is well.' : `Problems: ${problems}. Warnings: ${warnings}.`;
  new Printer(json).printResult(
    { ok: problems === 0, findings },
    `${findings.map(formatFinding).join('\n')}\n\n${summary}`,
  );
  return problems === 0;
}
