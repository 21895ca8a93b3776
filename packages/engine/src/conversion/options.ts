import { agents, responses } from '@yardmaster/connectors';
import { ProfileError } from '@yardmaster/profile';
import type { Json } from '@yardmaster/protocol';
import { type AgentSpec, canReply, type Options } from '../definitions/connector-options.ts';
import { formatSuggestion } from '../definitions/issues.ts';
import { substituteSecrets, type OptionPath, findTemplates } from '../definitions/option-text.ts';
import { parseConnection } from '../definitions/parse-profile.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Library } from './conversion.ts';

/**
 * Resolves the options of the profile's agent. Runs no user code, and throws if a connection or a secret is missing.
 */
export function resolveAgentOptions({ agent }: Pick<ProfileSpec, 'agent'>, library: Library): Options {
  if (!agent) throw new ProfileError('the profile has no agent');
  const options = mergeConnectionOptions(agent, library);
  // A reply is a template, which `CompiledProfile.reply` renders.
  if (canReply(agent)) return { ...resolveSecrets({ ...options, reply: null }, library), reply: options.reply! };
  return resolveSecrets(options, library);
}

/** Returns the saved connection `name` with its secrets resolved, as `Connection.test` expects it. */
export function resolveConnectionOptions(name: string, library: Library): { type: string; options: Options } {
  const { type, options } = loadConnection(name, library);
  return { type, options: resolveSecrets(options, library) };
}

/** Merges a connector's options with those of the connection that it references. */
export function mergeConnectionOptions({ type, connection, ...inlineOptions }: AgentSpec, library: Library): Options {
  if (connection === undefined) return inlineOptions as Options;
  const saved = loadConnection(connection, library);
  const expectedType = getConnectionType(type);
  if (saved.type !== expectedType) {
    throw new ProfileError(`the connection "${connection}" has the type ${saved.type}, but ${expectedType} is needed`);
  }
  return { ...(inlineOptions as Options), ...saved.options };
}

function getConnectionType(type: string): string | undefined {
  return [...agents, ...responses].find((connector) => connector.type === type && connector.connection)?.connection
    ?.type;
}

function loadConnection(name: string, { connections }: Library): { type: string; options: Options } {
  const source = connections.get(name);
  if (source === undefined) {
    throw new ProfileError(`there is no connection "${name}"${formatSuggestion(name, [...connections.keys()])}`);
  }
  const parsed = parseConnection(source);
  if (parsed.problems) throw new ProfileError(`the connection "${name}" is not valid: ${parsed.problems[0]?.message}`);
  return parsed.spec;
}

export function resolveSecretsInText(text: string, { secrets }: Library): string {
  return substituteSecrets(text, (name) => {
    const secret = secrets.get(name);
    if (secret === undefined) throw new ProfileError(`there is no secret named "${name}"`);
    return secret;
  });
}

function resolveSecrets(options: Options, library: Library): Options {
  let resolved: Json = options;
  for (const [path, text] of findTemplates(options))
    resolved = replaceAtPath(resolved, path, resolveSecretsInText(text, library));
  return resolved as Options;
}

/** Returns a copy of `tree` with `value` at the path. Subtrees outside the path are shared. */
export function replaceAtPath(tree: Json, [key, ...rest]: OptionPath, value: Json): Json {
  if (key === undefined) return value;
  if (Array.isArray(tree)) return tree.with(Number(key), replaceAtPath(tree[Number(key)]!, rest, value));
  return { ...(tree as Options), [key]: replaceAtPath((tree as Options)[key]!, rest, value) };
}
