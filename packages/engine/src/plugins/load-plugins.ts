import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import {
  agents,
  listeningAgents,
  connections,
  pluginSteps,
  responses,
  type Agent,
  type Connection,
  type Response,
} from '@yardmaster/connectors';
import { formats, type Format } from '@yardmaster/formats';
import type { StepKinds } from '@yardmaster/profile';
import { getErrorMessage } from '@yardmaster/protocol';
import type { z } from 'zod';
import type { pluginApi } from './plugin-api.ts';
import { createProfileStepSchema } from '../definitions/step-schema.ts';

export interface PluginComponents {
  agents?: Agent[];
  responses?: Response[];
  connections?: Connection[];
  formats?: Format[];
  steps?: StepKinds;
}

/** A plugin's default export. It is called once in every process and thread that reads profiles. */
export type Plugin = (api: typeof pluginApi) => PluginComponents | Promise<PluginComponents>;

const PLUGIN_LIST_KEY = 'yardmaster-plugins';

function registerComponents({
  agents: newAgents,
  responses: newResponses,
  connections: newConnections,
  formats: newFormats,
  steps = {},
  ...unknown
}: PluginComponents): void {
  const [unknownKey] = Object.keys(unknown);
  if (unknownKey !== undefined)
    throw new Error(`"${unknownKey}" is none of agents, responses, connections, formats and steps`);
  const register = <T>(
    kind: string,
    list: T[],
    added: T[] = [],
    getName: (item: T) => string,
    ...reservedNames: string[]
  ): void => {
    for (const item of added) {
      if ([...reservedNames, ...list.map(getName)].includes(getName(item)))
        throw new Error(`there already is the ${kind} "${getName(item)}"`);
      list.push(item);
    }
  };
  register('agent', agents, newAgents, ({ type }) => type, ...listeningAgents.map(({ type }) => type));
  register('response', responses, newResponses, ({ type }) => type, 'profile');
  register('connection', connections, newConnections, ({ type }) => type);
  register('format', formats, newFormats, ({ name }) => name, 'bytes');
  const stepNames = Object.keys((createProfileStepSchema() as z.ZodObject).shape);
  register('step', stepNames, Object.keys(steps), (name) => name);
  Object.assign(pluginSteps, steps);
}

/**
 * Loads packages or files, resolved from the working directory. Call it before any profile is parsed. `names` defaults
 * to the plugins of the parent thread, or else to `YARDMASTER_PLUGINS`.
 */
export async function loadPlugins(names?: string[]): Promise<void> {
  const pluginNames =
    names ??
    (getEnvironmentData(PLUGIN_LIST_KEY) as string[] | undefined) ??
    process.env.YARDMASTER_PLUGINS?.split(',') ??
    [];
  setEnvironmentData(PLUGIN_LIST_KEY, pluginNames);
  for (const name of pluginNames.map((item) => item.trim()).filter(Boolean)) {
    try {
      const file = createRequire(join(process.cwd(), 'index.js')).resolve(name);
      const { default: plugin } = (await import(pathToFileURL(file).href)) as { default: unknown };
      if (typeof plugin !== 'function') throw new Error('its default export is not a function');
      // Imported lazily: the plugin API includes all of zod, of which the bundle otherwise loads only what is used.
      registerComponents(await (plugin as Plugin)((await import('./plugin-api.ts')).pluginApi));
    } catch (error) {
      throw new Error(`cannot load the plugin ${name}: ${getErrorMessage(error).split('\n')[0]}`, { cause: error });
    }
  }
}
