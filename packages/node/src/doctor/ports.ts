import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { getErrorCode, getErrorMessage } from '@yardmaster/protocol';
import type { Member } from '@yardmaster/store';
import { createHttpServer, formatHostPort } from '../http/server.ts';
import { getFlagName, getVariableName, type SettingName } from '../config/setting-specs.ts';
import type { Settings } from '../config/settings.ts';
import { createOkResult, createProblem, createWarning, type CheckContext, type CheckResult } from './finding.ts';

const DAY_MS = 86_400_000;
const RENEWAL_DAYS = 14;

/** The nodes that would be started on this machine. */
export interface StartPlan {
  controller: boolean;
  workers: number;
}

function getRequiredPorts(
  settings: Settings,
  { controller, workers }: StartPlan,
): [port: number, setting: SettingName][] {
  const { httpPort, messagePort, proxyPort = 0 } = settings;
  const count = httpPort === 0 ? 0 : Number(controller) + workers;
  const required = Array.from({ length: count }, (_, index): [number, SettingName] => [httpPort + index, 'httpPort']);
  if (controller) required.push([messagePort, 'messagePort'], [proxyPort, 'proxyPort']);
  return required.filter(([port]) => port !== 0);
}

function usesPort({ role, url, messageAddress }: Member, port: number, setting: SettingName): boolean {
  if (setting === 'proxyPort') return role === 'controller';
  return [url, messageAddress].some((address) => address?.endsWith(`:${port}`));
}

async function checkPort(
  { settings: { host }, database }: CheckContext,
  port: number,
  setting: SettingName,
): Promise<CheckResult> {
  const address = formatHostPort(host, port);
  const hint = `choose another with ${getVariableName(setting)} or ${getFlagName(setting)}.`;
  const owner = database?.running.find((node) => node.machine === hostname() && usesPort(node, port, setting));
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen({ host, port }), 'listening');
    await once(server.close(), 'close');
    return createOkResult(`${address} is free`);
  } catch (error) {
    const code = getErrorCode(error);
    if (code === 'EADDRINUSE' && owner) return createOkResult(`${address} is held by this cluster's ${owner.name}`);
    if (code === 'EADDRINUSE') return createProblem(`another program uses ${address}`, `Stop that program, or ${hint}`);
    return createProblem(
      `cannot listen on ${address}: ${getErrorMessage(error)}`,
      code === 'EACCES' || code === 'ERR_SOCKET_BAD_PORT'
        ? `Stay within the ports 1024 to 65535: ${hint}`
        : "Set YARDMASTER_HOST to one of this machine's addresses, or to 0.0.0.0.",
    );
  }
}

function checkCertificate(settings: Settings, file: string): CheckResult {
  try {
    createHttpServer(settings, () => {});
    const end = new Date(new X509Certificate(readFileSync(file)).validTo);
    const days = (end.getTime() - Date.now()) / DAY_MS;
    const message = `the certificate ${file} ${days < 0 ? 'expired' : 'expires'} on ${end.toISOString().slice(0, 10)}`;
    if (days >= RENEWAL_DAYS) return createOkResult(message);
    return (days < 0 ? createProblem : createWarning)(message, 'Renew it, and run "yardmaster cluster restart".');
  } catch (error) {
    return createProblem(getErrorMessage(error), 'Name a PEM certificate and its own key, both readable by this user.');
  }
}

export async function checkPorts(context: CheckContext, plan: StartPlan): Promise<CheckResult[]> {
  const { settings } = context;
  const results: CheckResult[] = [];
  const settingByPort = new Map<number, SettingName>();
  for (const [port, setting] of getRequiredPorts(settings, plan)) {
    const first = settingByPort.get(port);
    settingByPort.set(port, setting);
    results.push(
      first
        ? createProblem(`${first} and ${setting} both need the port ${port}`, `Change ${getVariableName(setting)}.`)
        : await checkPort(context, port, setting),
    );
  }
  if (results.length === 0) results.push(createOkResult('any free ones are used'));
  if (settings.tlsCert && settings.tlsKey) results.push(checkCertificate(settings, settings.tlsCert));
  return results;
}
