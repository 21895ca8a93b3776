// Express swaps the prototypes of each request and response, which deoptimizes them. Objects that
// are constructed with these prototypes need no swap.
import { IncomingMessage, ServerResponse } from 'node:http';
import express, { type Express } from 'express';
import { securityHeaders } from './control-center.ts';

// Outside production, express shows callers its stack traces.
const createBaseApp = (): Express => express().set('env', 'production').set('etag', false).disable('x-powered-by');

class Request extends IncomingMessage {}
class Response<Incoming extends IncomingMessage> extends ServerResponse<Incoming> {}

const { request, response } = createBaseApp();
const prototypes = {
  request: Object.setPrototypeOf(Request.prototype, request) as unknown,
  response: Object.setPrototypeOf(Response.prototype, response) as unknown,
};

/** The options for an HTTP server whose requests go to these apps. */
export const EXPRESS_SERVER_OPTIONS = { IncomingMessage: Request, ServerResponse: Response };

export function createApp(): Express {
  return Object.assign(createBaseApp(), prototypes).use(securityHeaders);
}
