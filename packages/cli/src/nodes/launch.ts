import { relative } from 'node:path';
import {
  getFlagName,
  SETTINGS,
  Supervisor,
  getVariableName,
  type Flags,
  type NodeLaunch,
  type SettingSpec,
} from '@yardmaster/node/supervisor';
import type { Command } from 'commander';

/** Adds a flag for each setting that applies to `role`, or for all settings without `role`. */
export function addSettingOptions(command: Command, role?: NodeLaunch['role']): Command {
  command.option('--config <file>', 'The settings file. By default conf/yardmaster.yaml, if it exists.');
  for (const [name, spec] of Object.entries<SettingSpec>(SETTINGS)) {
    if (role && spec.role && spec.role !== role) continue;
    const value = spec.kind === 'switch' ? '[true|false]' : `<${spec.kind}>`;
    command.option(
      `${getFlagName(name)} ${value}`,
      `${spec.description} (${getVariableName(name)}${spec.default ? `, default ${spec.default}` : ''})`,
    );
  }
  return command;
}

export function launchNode(role: NodeLaunch['role'], options: Record<string, unknown>): Supervisor {
  const flags: Flags = Object.fromEntries(Object.entries(options).map(([name, value]) => [name, String(value)]));
  return new Supervisor(new URL('./node-main.ts', import.meta.url), { role, flags });
}

export function onStopSignal(stop: () => void): void {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, stop);
}

export function formatLogin(password: string): string {
  return `admin / ${password}  (shown only this once)`;
}

export function shortenPath(path: string): string {
  const relativePath = relative('.', path);
  return relativePath.startsWith('..') ? path : relativePath;
}
