import { amqpAgent } from './amqp/agent.ts';
import { amqpConnection } from './amqp/connection.ts';
import { amqpResponse } from './amqp/response.ts';
import type { Agent, Connection, Response, ListeningAgent } from './connector.ts';
import { httpAgent } from './http/listening-agent.ts';
import { cronAgent } from './cron/agent.ts';
import { fileAgent } from './filesystem/local/agent.ts';
import { fileResponse } from './filesystem/local/response.ts';
import { ftp } from './filesystem/ftp/connector.ts';
import { httpConnection } from './http/connection.ts';
import { fetchAgent } from './http/fetch-agent.ts';
import { httpResponse } from './http/response.ts';
import { imapAgent } from './mail/imap-agent.ts';
import { imapConnection } from './mail/imap-connection.ts';
import { mailResponse } from './mail/response.ts';
import { smtpConnection } from './mail/smtp-connection.ts';
import { mqttAgent } from './mqtt/agent.ts';
import { mqttConnection } from './mqtt/connection.ts';
import { mqttResponse } from './mqtt/response.ts';
import { s3 } from './filesystem/s3/connector.ts';
import { sftp } from './filesystem/sftp/connector.ts';
import { sqlAgent } from './sql/agent/agent.ts';
import { sqlConnection } from './sql/database.ts';
import { sqlResponse } from './sql/response/response.ts';

export const agents: Agent[] = [
  fileAgent,
  cronAgent,
  fetchAgent,
  sqlAgent,
  imapAgent,
  amqpAgent,
  mqttAgent,
  sftp.agent,
  ftp.agent,
  s3.agent,
];

export const responses: Response[] = [
  httpResponse,
  fileResponse,
  sqlResponse,
  mailResponse,
  amqpResponse,
  mqttResponse,
  sftp.response,
  ftp.response,
  s3.response,
];

export const connections: Connection[] = [
  httpConnection,
  sqlConnection,
  imapConnection,
  smtpConnection,
  amqpConnection,
  mqttConnection,
  sftp.connection,
  ftp.connection,
  s3.connection,
];

/** Each has a `Listener` in the worker. */
export const listeningAgents: ListeningAgent[] = [httpAgent];
