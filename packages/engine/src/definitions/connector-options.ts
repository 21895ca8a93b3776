import {
  agents,
  type Connection,
  connections,
  type ListeningAgent,
  listeningAgents,
  type Response,
  responses,
} from '@yardmaster/connectors';
import type { Json } from '@yardmaster/protocol';
import { definitionName } from '@yardmaster/protocol/schemas';
import { z } from 'zod';
import { createChoice, type ChoiceMember, type RawObject } from './choice.ts';
import { DELAY_HINT, parseDelay } from './delay.ts';
import { writeChoice } from './format-options.ts';
import { stepsSchema } from './step-schema.ts';
import { isWaitResponse, WAIT_TEMPLATES, waitResponses } from './wait-options.ts';

export { definitionName };

export const BALANCED_QUEUE = 'LoadBalanceTask';

const commonResponseOptions = {
  id: z
    .string()
    .regex(/^[A-Za-z]\w{0,63}$/, 'use up to 64 letters, digits and "_", starting with a letter')
    .optional()
    .describe('Names it for later responses and for its switch. By default its type: `file`, then `file_2`.'),
  when: z.string().optional().describe('An expression. The response is skipped unless it is true.'),
  empty: z.enum(['skip', 'deliver']).default('skip').describe('What to do with a result of zero records.'),
  onFailure: z
    .enum(['stop', 'continue'])
    .optional()
    .describe('With `continue`, its final failure does not fail the job, and the next response follows.'),
  steps: stepsSchema.optional().describe("Further steps for this response alone, after the profile's."),
  write: writeChoice.parser
    .optional()
    .describe("A format for this response alone, with the options of the profile's `write`."),
};

const profileResponse = z.strictObject({
  profile: definitionName.describe('The profile that gets the output as its input.'),
  queue: z
    .enum([BALANCED_QUEUE])
    .optional()
    .describe('Sends the job to the controller, which selects a worker. Without it, the job stays on this worker.'),
  context: z.enum(['DataWizard']).default('DataWizard').describe("The queue's context."),
  each: z.boolean().default(false).describe('Creates one job for each record, in the format written.'),
  delay: z
    .string(DELAY_HINT)
    .refine((text) => text.includes('${') || parseDelay(text), DELAY_HINT)
    .optional()
    .describe('How long the job waits before it starts, or until when. It may contain `${...}`.'),
  vars: z
    .record(z.string(), z.string())
    .optional()
    .describe('Variables to add for that job and its chain, each an expression.'),
  afterAll: definitionName
    .optional()
    .describe('Gets one job with a summary, once these jobs and all their descendants have ended.'),
});

export type Options = Record<string, Json>;
type CommonResponseOptions = z.output<z.ZodObject<typeof commonResponseOptions>>;

export interface AgentSpec {
  type: string;
  connection?: string;
  [option: string]: Json | undefined;
}

export type ProfileResponseSpec = { type: 'profile' } & CommonResponseOptions & z.output<typeof profileResponse>;
export type ResponseSpec = AgentSpec & CommonResponseOptions;

export interface ConnectionSpec {
  name: string;
  description?: string;
  type: string;
  options: Options;
}

export function findListeningAgent(agent: AgentSpec | undefined): ListeningAgent | undefined {
  for (const candidate of listeningAgents) if (candidate.type === agent?.type) return candidate;
  return undefined;
}

/** Whether `agent` can return the job's output to the sender, as its `reply` option specifies. */
export function canReply(agent: AgentSpec | undefined): agent is AgentSpec & { reply: Json } {
  return findListeningAgent(agent)?.canReply === true;
}

export function isProfileResponse(response: ResponseSpec): response is ResponseSpec & ProfileResponseSpec {
  return response.type === 'profile';
}

export function isForEach(response: ResponseSpec): boolean {
  return (response.type === 'profile' || isWaitResponse(response)) && response.each === true;
}

/** Returns `response` without the options that all responses have. */
export function getConnectorOptions(response: ResponseSpec): AgentSpec {
  return Object.fromEntries(
    Object.entries(response).filter(([key]) => !Object.hasOwn(commonResponseOptions, key)),
  ) as AgentSpec;
}

export function getResponseIds(raw: readonly ResponseSpec[]): string[] {
  const counts = new Map<string, number>();
  return raw.map(({ id, type }) => {
    if (id !== undefined) return id;
    const count = counts.set(type, (counts.get(type) ?? 0) + 1).get(type)!;
    return count === 1 ? type : `${type}_${count}`;
  });
}

/** Returns the options of `response` that accept data, each with its escape function. */
export function getResponseTemplates(response: ResponseSpec): Response['templates'] {
  return isWaitResponse(response) ? WAIT_TEMPLATES : (findResponseConnector(response.type)?.templates ?? {});
}

/** Returns the profiles for which `response` creates jobs later: after a fan-in, task, message or timeout. */
export function listDeferredProfiles(response: ResponseSpec): string[] {
  if (isProfileResponse(response)) return response.afterAll ? [response.afterAll] : [];
  if (!isWaitResponse(response) || response.type === 'message') return [];
  const other = response.type === 'task' ? response.escalate?.profile : response.onTimeout;
  return [response.profile, other].filter((name) => name !== undefined);
}

export function findResponseConnector(type: unknown): Response | undefined {
  return responses.find((response) => response.type === type);
}

interface ConnectorDescriptor {
  type: string;
  description: string;
  options: z.ZodObject;
  connection?: Connection;
}

/** A connector has either its connection's options inline, or the name of a saved connection. */
function createConnectorMember(
  { type, description, options, connection }: ConnectorDescriptor,
  shared: z.ZodRawShape,
): ChoiceMember {
  return {
    name: type,
    shapes() {
      const added = { type: z.literal(type).describe(description), ...shared };
      const inline = options.safeExtend(added);
      if (!connection) return [inline];
      const forbidden = z.never('belongs in the connection; give either "connection" or its options').optional();
      const replaced = Object.fromEntries(Object.keys(connection.options.shape).map((key) => [key, forbidden]));
      const name = definitionName.describe(`A saved ${connection.type} connection, in place of its options.`);
      return [inline, inline.safeExtend({ ...replaced, connection: name })];
    },
  };
}

const selectShapeByConnection = (raw: RawObject) => (raw.connection === undefined ? 0 : 1);

export const agentChoice = createChoice<AgentSpec>(
  'type',
  () => [...agents, ...listeningAgents].map((agent) => createConnectorMember(agent, {})),
  selectShapeByConnection,
);

export const responseChoice = createChoice<ResponseSpec>(
  'type',
  () =>
    [
      ...responses,
      { type: 'profile', description: 'Passes the output to another profile as a new job.', options: profileResponse },
      ...waitResponses,
    ].map((response) => createConnectorMember(response, commonResponseOptions)),
  selectShapeByConnection,
);

export const connectionChoice = createChoice<ConnectionSpec>('type', () =>
  connections.map(({ type, description, options }) => ({
    name: type,
    shapes: () => [
      z.strictObject({
        name: definitionName.describe('What profiles call this connection.'),
        description: z.string().optional().describe('What it is for.'),
        type: z.literal(type).describe(description),
        options,
      }),
    ],
  })),
);
