import { STATUS_CODES } from 'node:http';
import { endpoints, problemDetails, type Endpoint } from '@yardmaster/api/contracts';
import { z } from 'zod';
import { SESSION_COOKIE } from './browser-session.ts';
import { ALLOWED_ROLES } from './route.ts';

const BYTES = { 'application/octet-stream': {} };

function toJsonSchema(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return described;
}

function describeContent(schema: z.ZodType): object {
  return { [schema instanceof z.ZodString ? 'text/plain' : 'application/json']: { schema: toJsonSchema(schema) } };
}

function describeParameters({ path, query, headers = {} }: Endpoint): object[] {
  const text = { type: 'string' };
  const { properties = {}, required = [] } = query ? toJsonSchema(query) : {};
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: 'header', description, schema: text })),
  ];
}

function describeOperation(endpoint: Endpoint): object {
  const { method, path, role, summary, body, response, streams } = endpoint;
  const content = streams === 'response' ? BYTES : response && describeContent(response);
  const requestContent = streams === 'request' ? BYTES : body && describeContent(body);
  const statuses = endpoint.statuses ?? [content ? 200 : 204];
  return {
    operationId: method.toLowerCase() + path.replace(/\W+(\w)/g, (_, first: string) => first.toUpperCase()),
    tags: [path.split('/')[1]],
    summary,
    ...(role === 'nobody' ? { security: [] } : { 'x-roles': ALLOWED_ROLES[role] }),
    parameters: describeParameters(endpoint),
    requestBody: requestContent && { content: requestContent },
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, { description: STATUS_CODES[status], content }])),
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

export function createOpenApiDocument(version: string): Record<string, unknown> {
  const paths: Record<string, Record<string, object>> = {};
  for (const endpoint of endpoints) {
    (paths[`/api${endpoint.path.replace(/:(\w+)/g, '{$1}')}`] ??= {})[endpoint.method.toLowerCase()] =
      describeOperation(endpoint);
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Yardmaster', version, description: "An operation's `x-roles` are the roles that may call it." },
    security: [{ token: [] }, { session: [] }],
    paths,
    components: {
      securitySchemes: {
        token: { type: 'http', scheme: 'bearer' },
        session: { type: 'apiKey', in: 'cookie', name: SESSION_COOKIE },
      },
      responses: {
        Problem: {
          description: 'Problem details (RFC 9457)',
          content: { 'application/problem+json': { schema: toJsonSchema(problemDetails) } },
        },
      },
    },
  };
}
