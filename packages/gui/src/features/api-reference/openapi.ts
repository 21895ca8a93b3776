import type { UseQueryResult } from '@tanstack/react-query';
import { useApi } from '../../api/queries.ts';

export interface Schema {
  type?: string | string[];
  format?: string;
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
}

export type Content = Record<string, { schema?: Schema }>;

interface OperationSpec {
  operationId: string;
  tags: string[];
  summary: string;
  'x-roles'?: string[];
  parameters: { name: string; in: string; required?: boolean; description?: string; schema: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, { description?: string; content?: Content }>;
}

export interface OpenApi {
  paths: Record<string, Record<string, OperationSpec>>;
  components: { responses: { Problem: { content: Content } } };
}

export type Operation = OperationSpec & { method: string; path: string };

export interface Field {
  name: string;
  schema: Schema;
  required: boolean;
}

/** The contract types the document only as a JSON object. */
export const useOpenApi = (): UseQueryResult<OpenApi> =>
  useApi('GET /openapi.json') as UseQueryResult as UseQueryResult<OpenApi>;

export function listOperations({ paths }: OpenApi): Operation[] {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, spec]) => ({ ...spec, method: method.toUpperCase(), path })),
  );
}

export function formatType(schema: Schema): string {
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map(formatType))].join(' | ');
  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (values) return values.map((value) => JSON.stringify(value)).join(' | ');
  if (schema.items) return `list of ${formatType(schema.items)}`;
  return schema.format ?? [schema.type ?? 'any'].flat().join(' | ');
}

/** Every field at any depth, named as in `items[].error.message`. */
export function listFields(schema: Schema, prefix = ''): Field[] {
  const { anyOf, oneOf, items, properties = {}, additionalProperties: others, required = [] } = schema;
  const choices = (anyOf ?? oneOf)?.map((choice) => listFields(choice, prefix)).filter((fields) => fields.length > 0);
  if (choices) {
    const isInAll = ({ name }: Field): boolean =>
      choices.every((fields) => fields.some((field) => field.name === name && field.required));
    const distinct = new Map(choices.flat().map((field) => [`${field.name} ${formatType(field.schema)}`, field]));
    return [...distinct.values()].map((field) => ({ ...field, required: isInAll(field) }));
  }
  if (items) return listFields(items, `${prefix}[]`);
  const members = Object.entries(typeof others === 'object' ? { ...properties, '*': others } : properties);
  return members.flatMap(([key, member]) => {
    const name = prefix ? `${prefix}.${key}` : key;
    return [{ name, schema: member, required: required.includes(key) }, ...listFields(member, name)];
  });
}

export function buildCurlCommand({ method, path, requestBody, 'x-roles': roles }: Operation, origin: string): string {
  const [type] = Object.keys(requestBody?.content ?? {});
  return [
    `curl${method === 'GET' ? '' : ` -X ${method}`} "${origin}${path.replace(/\{(\w+)\}/g, (_, name: string) => name.toUpperCase())}"`,
    roles && '-H "Authorization: Bearer $YARDMASTER_TOKEN"',
    type && `-H "Content-Type: ${type}" --data-binary @FILE`,
  ]
    .filter(Boolean)
    .join(' \\\n  ');
}
