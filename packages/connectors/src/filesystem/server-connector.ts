import type { z } from 'zod';
import type { Agent, Connection, Response } from '../connector.ts';
import type { FileSystem } from './file-system.ts';
import {
  getRemoteSourceName,
  listUploadDestinationOptions,
  remotePollOptions,
  stagedUploadOptions,
  uploadTemplates,
  type PollOptions,
  type StagedUploadOptions,
} from './options.ts';
import { pollDirectory } from './poll.ts';
import { withClient, getSharedClient } from './server.ts';
import { uploadFile } from './upload.ts';

interface FileServer<Schema extends z.ZodObject> {
  type: string;
  /** Completes "a directory on ...". */
  serverDescription: string;
  options: Schema;
  /** Connects on first use, and again after a connection is lost. */
  open(options: z.output<Schema>): FileSystem;
}

/** The connection, agent and response of a kind of file server. */
export function createServerConnector<Schema extends z.ZodObject>(
  server: FileServer<Schema>,
): { connection: Connection<Schema>; agent: Agent; response: Response } {
  const { type, serverDescription } = server;
  const connection: Connection<Schema> = {
    type,
    description: `An account on ${serverDescription}.`,
    options: server.options,
    test(options, signal) {
      const fileSystem = server.open(options);
      return withClient(
        fileSystem,
        signal,
        async () => `Signed in to ${fileSystem.address}, in the directory ${await fileSystem.resolvePath('.')}`,
      );
    },
  };
  const agent: Agent = {
    type,
    description: `Takes each file from a directory on ${serverDescription} once it is complete.`,
    options: server.options.extend(remotePollOptions.shape),
    connection,
    getSourceName: getRemoteSourceName,
    run: (options: z.output<Schema> & PollOptions, context) => pollDirectory(server.open(options), options, context),
  };
  const response: Response = {
    type,
    description: `Uploads the output to ${serverDescription}, where it appears atomically and once.`,
    options: server.options.extend(stagedUploadOptions.shape),
    connection,
    templates: uploadTemplates,
    listDestinationOptions: listUploadDestinationOptions,
    stages: true,
    deliver(options: z.output<Schema> & StagedUploadOptions, delivery) {
      const fileSystem = getSharedClient(connection, options, delivery, () => server.open(options));
      return uploadFile(fileSystem, options, delivery);
    },
  };
  return { connection, agent, response };
}
