import { z } from 'zod';
import type { Choice } from '../definitions/choice.ts';
import { connectionChoice } from '../definitions/connector-options.ts';
import { createProfileSchema } from '../definitions/profile-schema.ts';

type JsonSchema = z.core.JSONSchema.JSONSchema;

/**
 * Describes the YAML that an author may write. It accepts more than `schema`, since `parseYaml` preprocesses its input.
 */
function toJsonSchema(schema: z.ZodType): JsonSchema {
  return z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    override({ jsonSchema }) {
      // YAML parses `password: 1234` as a number, and `parseYaml` then restores the source text.
      if (jsonSchema.type === 'string' && !jsonSchema.enum && !jsonSchema.pattern && !('const' in jsonSchema)) {
        Object.assign(jsonSchema, { type: ['string', 'number', 'boolean'] });
      }
    },
  });
}

export function createProfileJsonSchema(): JsonSchema {
  const toUnion = <T>(choice: Choice<T>) => z.union(choice.shapes()) as unknown as z.ZodType<T>;
  const schema = toJsonSchema(createProfileSchema(toUnion));
  for (const side of ['read', 'write']) {
    for (const shape of (schema.properties![side] as JsonSchema).anyOf!) {
      shape.required = shape.required?.filter((key) => key !== 'format');
    }
  }
  // Inlined for each response type, these two would make up most of the schema.
  for (const { properties } of ((schema.properties!.responses as JsonSchema).items as JsonSchema).anyOf!) {
    for (const key of ['steps', 'write']) {
      const { type, description } = properties![key] as JsonSchema;
      properties![key] = { type, description, allOf: [{ $ref: `#/properties/${key}` }] };
    }
  }
  return { title: 'Yardmaster profile', ...schema };
}

export function createConnectionJsonSchema(): JsonSchema {
  return { title: 'Yardmaster connection', ...toJsonSchema(z.union(connectionChoice.shapes())) };
}
