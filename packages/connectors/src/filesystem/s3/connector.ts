import { z } from 'zod';
import type { Agent, Connection, Response } from '../../connector.ts';
import {
  getRemoteSourceName,
  remotePollOptions,
  uploadOptions,
  listUploadDestinationOptions,
  uploadTemplates,
} from '../options.ts';
import { pollDirectory } from '../poll.ts';
import { withClient, getSharedClient } from '../server.ts';
import { rethrowAsOutage } from '../storage-full.ts';
import { Bucket } from './bucket.ts';
import { s3Options } from './options.ts';
import { putObject } from './put.ts';
import { createS3FileSystem } from './s3-file-system.ts';

const directory = z
  .string()
  .default('.')
  .describe('The prefix of the keys, as a directory. By default the whole bucket.');
const agentOptions = s3Options.extend({ ...remotePollOptions.omit({ stableFor: true }).shape, directory });
const responseOptions = s3Options.extend({
  ...uploadOptions.shape,
  directory,
  conditionalWrites: z
    .boolean()
    .optional()
    .describe(
      "`true`: the server honours `If-None-Match`, which saves a request, as Amazon's does by default. `false`: send no condition.",
    ),
});

const connection: Connection<typeof s3Options> = {
  type: 's3',
  description: 'A bucket on Amazon S3, or on an S3-compatible server.',
  options: s3Options,
  async test(options, signal) {
    const bucket = new Bucket(options);
    await withClient(bucket, signal, () =>
      bucket.request('', (s3, { Bucket }) => s3.listObjectsV2({ Bucket, MaxKeys: 1 })),
    );
    return `Listed ${bucket.address}`;
  },
};

const agent: Agent<typeof agentOptions> = {
  type: 's3',
  description: 'Takes each object under a prefix of an S3 bucket.',
  options: agentOptions,
  connection,
  getSourceName: getRemoteSourceName,
  // An object is created atomically, so no stability check is needed.
  run: (options, context) =>
    pollDirectory(createS3FileSystem(new Bucket(options)), { ...options, stableFor: 0 }, context),
};

const response: Response<typeof responseOptions> = {
  type: 's3',
  description: 'Stores the output as an object in an S3 bucket.',
  options: responseOptions,
  connection,
  templates: uploadTemplates,
  listDestinationOptions: listUploadDestinationOptions,
  stages: true,
  deliver(options, delivery) {
    const bucket = getSharedClient(connection, options, delivery, () => new Bucket(options));
    return putObject(bucket, options, delivery).catch(rethrowAsOutage);
  },
};

export const s3 = { connection, agent, response };
