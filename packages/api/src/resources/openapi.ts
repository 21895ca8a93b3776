import { z } from 'zod';
import type { Contract } from '../operation.ts';

export const openApiContract = {
  'GET /openapi.json': {
    role: 'anyone',
    summary: 'This OpenAPI document',
    response: z.record(z.string(), z.unknown()),
  },
} satisfies Contract;
