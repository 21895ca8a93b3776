import { isAbsolute } from 'node:path';
import type { Response } from '../../connector.ts';
import { listUploadDestinationOptions, stagedUploadOptions, uploadTemplates } from '../options.ts';
import { uploadFile } from '../upload.ts';
import { createLocalFileSystem } from './local-file-system.ts';

export const fileResponse: Response<typeof stagedUploadOptions> = {
  type: 'file',
  description: 'Writes the output to a file, which appears atomically and once.',
  options: stagedUploadOptions,
  templates: uploadTemplates,
  listDestinationOptions: listUploadDestinationOptions,
  stages: true,
  usesFilesRoot: ({ directory }) => !isAbsolute(directory),
  deliver: (options, delivery) => uploadFile(createLocalFileSystem(delivery.filesRoot), options, delivery),
};
