import { DataError } from '@yardmaster/formats';
import {
  checkTemplate,
  compileTemplate,
  compileTree,
  DROP,
  ExpressionError,
  type StepKind,
  type Values,
  mergeFields,
} from '@yardmaster/profile';
import type { Json } from '@yardmaster/protocol';
import { z } from 'zod';
import { type Escape, TargetError } from '../connector.ts';
import { duration } from '../duration.ts';
import { CachedHttpRequests, type StepRequest } from './cached-requests.ts';
import { requestShape, requestTemplates } from './options.ts';

const NAMES = ['record', 'input', 'job', 'vars', 'secrets'];
const NO_LIBRARY = { tables: new Map(), modules: new Map() };

const schema = z
  .strictObject({
    connection: z.string().optional().describe('A saved http connection.'),
    ...requestShape,
    url: requestShape.url.optional().describe('Instead of `connection`: the URL of the requests.'),
    method: z.enum(['GET', 'POST', 'PUT']).optional().describe('The method: `POST` if there is a `body`, else `GET`.'),
    body: z.unknown().optional().describe('What to send as JSON, written as in `map`.'),
    into: z
      .string()
      .min(1)
      .optional()
      .describe("The field that gets the response body. Without it, the body's fields are merged into the record."),
    missing: z
      .enum(['fail', 'null', 'drop'])
      .default('fail')
      .describe('On 404: the record fails, gets `null`, or is dropped.'),
    cache: duration
      .optional()
      .describe('How long later jobs may reuse a response. Without it, each job sends its own requests.'),
  })
  .describe("Adds a web service's response to each record. A job sends identical `GET` requests once.");

/** Returns a function that renders a connector's options per record, with connection, secrets and `${...}` resolved. */
export type PrepareOptions = (
  rawOptions: Record<string, Json>,
  templates: Record<string, Escape>,
  names: string[],
) => (values: Values) => object;

export function createHttpStep(prepare: PrepareOptions | undefined): StepKind<typeof schema> {
  return {
    schema,
    fields: 'unknown',
    sideEffects: true,
    compile({ body, into, missing, cache, method = body === undefined ? 'GET' : 'POST', ...request }, compiler) {
      const { connection, url, path, query, headers, auth, tls } = request;
      if (!connection === !url || (connection && (auth ?? tls))) {
        compiler.problem([], 'give either "connection", or "url" with its "auth" and "tls"');
      }
      if (method === 'GET' && body !== undefined) compiler.problem(['body'], 'a GET has no body');
      if (/(?<!\$)\$\{(?!\s*secrets\b)/.test(JSON.stringify([auth, tls]))) {
        compiler.problem([], '"auth" and "tls" cannot hold data; only ${secrets.NAME} can stand in them');
      }
      const validateTemplate = (optionPath: string[], text = ''): void => {
        const problem = checkTemplate(text, NAMES);
        if (problem) return void compiler.problem(optionPath, problem);
        const record = compileTemplate(text, NAMES, NO_LIBRARY).uses.get('record');
        for (const member of record?.members ?? []) compiler.reads(member);
      };
      validateTemplate(['url'], url);
      validateTemplate(['path'], path);
      for (const [name, text] of Object.entries(query)) validateTemplate(['query', name], text);
      for (const [name, text] of Object.entries(headers)) validateTemplate(['headers', name], text);
      const renderBody = body === undefined ? undefined : compileTree(compiler, body, ['body']);
      const requests = new CachedHttpRequests(cache);
      let render: ReturnType<PrepareOptions> | undefined;
      return {
        kind: 'await',
        start(context) {
          render ??= prepare!({ ...(request as Record<string, Json>), type: 'http' }, requestTemplates, NAMES);
          const sendRequest = requests.createJobRequester();
          return async (record) => {
            const { input, job, vars } = context.scope!;
            let responseBody: unknown;
            try {
              const options = render!({ record, input, job, vars }) as StepRequest['options'];
              responseBody = await sendRequest({ options, method, body: renderBody?.(record, context) });
            } catch (error) {
              rethrowAsRecordError(error);
            }
            if (responseBody !== undefined) return mergeFields(record, responseBody, into);
            if (missing === 'fail') throw new ExpressionError('the service answered 404; to allow that, set "missing"');
            return missing === 'drop' ? DROP : mergeFields(record, null, into);
          };
        },
      };
    },
  };
}

/** A permanent error fails the record. Any other is rethrown, so the job is retried. */
function rethrowAsRecordError(error: unknown): never {
  if (error instanceof DataError) throw new ExpressionError(error.reason);
  if (error instanceof TargetError && error.advice.permanent) throw new ExpressionError(error.message);
  throw error;
}
