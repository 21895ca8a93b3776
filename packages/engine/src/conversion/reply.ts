import { type Escape, escapeHeader } from '@yardmaster/connectors';
import { DataError } from '@yardmaster/formats';
import { canReply, type Options } from '../definitions/connector-options.ts';
import type { ProfileSpec } from '../definitions/profile-schema.ts';
import type { Converted, FailedConversion, HttpReply, JobContext, Library } from './conversion.ts';
import { toJobError } from './job-error.ts';
import { ResultScope } from './result-scope.ts';
import { type CompiledOptions, compileOptions } from './templates.ts';
import { applyStepVars } from './vars.ts';

type Reply = { status: number | string; headers: Record<string, string>; body?: string };

/** Renders an HTTP agent's `reply`. */
export class ReplyRenderer {
  readonly needsRecords: boolean;
  readonly #options: CompiledOptions;
  readonly #scope: ResultScope;

  constructor({ agent }: ProfileSpec, library: Library) {
    const custom = canReply(agent) && typeof agent.reply === 'object' ? (agent.reply as Reply) : undefined;
    const { status, body, headers: given }: Reply = custom ?? { status: 200, headers: {} };
    const headers = Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value]));
    if (body !== undefined) headers['content-type'] ??= detectMediaType(body);
    const templates = { status: escapeNothing, 'headers.*': escapeHeader, body: selectEscape(headers['content-type']) };
    const options: Options = body === undefined ? { status, headers } : { status, headers, body };
    this.#options = compileOptions(options, templates, 'agent.reply', library);
    this.#scope = new ResultScope(this.#options.uses);
    this.needsRecords = this.#scope.requiredRecordCount > 0;
  }

  async reply(job: JobContext, converted: Converted): Promise<HttpReply | FailedConversion> {
    try {
      const { status, headers, body } = this.#options.render(
        await this.#scope.loadValues(applyStepVars(job, converted), converted),
      ) as Reply;
      if (!/^[2-5]\d\d$/.test(String(status))) throw new DataError('agent.reply.status: not a status from 200 to 599');
      const reply: HttpReply = { status: Number(status), headers: { ...headers } };
      if (this.#options.uses.some((uses) => uses.has('secrets'))) reply.isSecret = true;
      if (body !== undefined) reply.body = Buffer.from(body);
      return reply;
    } catch (error) {
      return { error: toJobError(error, job.info) };
    }
  }
}

function detectMediaType(body: string): string {
  if (/^\s*[{[]/.test(body)) return 'application/json';
  return /^\s*</.test(body) ? 'application/xml' : 'text/plain; charset=utf-8';
}

const escapeNothing: Escape = (value) => value;

function selectEscape(mediaType = ''): Escape {
  if (/json/i.test(mediaType)) return escapeJson;
  return /^text\/(plain|csv)/i.test(mediaType) ? escapeNothing : escapeMarkup;
}

const escapeMarkup: Escape = (value) => value.replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);

/** Inside a JSON string, escapes `value`. Elsewhere inserts it as one JSON value, quoted unless it is valid JSON. */
const escapeJson: Escape = (value, before) => {
  const quotes = before.replace(/\\./gs, '').split('"').length - 1;
  if (quotes % 2) return JSON.stringify(value).slice(1, -1);
  try {
    JSON.parse(value);
    return value;
  } catch {
    return JSON.stringify(value);
  }
};
