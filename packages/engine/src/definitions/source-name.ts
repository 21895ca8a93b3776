import { agents, getRemoteSourceName } from '@yardmaster/connectors';
import { SHARED_SOURCE_PREFIX } from '@yardmaster/protocol';
import { type AgentSpec, findListeningAgent } from './connector-options.ts';

/** Returns the name of an agent's directory or HTTP path: `@in/edi`, `@sftp:acme:outbox`, `@POST /events`. */
export function getSharedSourceName(agent: AgentSpec | undefined): string | undefined {
  if (!agent) return undefined;
  const listeningAgent = findListeningAgent(agent);
  if (listeningAgent) return SHARED_SOURCE_PREFIX + listeningAgent.getSourceName(agent);
  const connector = agents.find(({ type }) => type === agent.type);
  // A plugin's agent that declares no source name has one if it has the options `directory` and `pattern`.
  const name = connector?.getSourceName ? connector.getSourceName(agent) : getRemoteSourceName(agent);
  return name === undefined ? undefined : SHARED_SOURCE_PREFIX + name;
}
