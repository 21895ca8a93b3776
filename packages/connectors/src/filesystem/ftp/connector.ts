import { createRemoteFileSystem } from '../remote-file-system.ts';
import { createServerConnector } from '../server-connector.ts';
import { createFtpClient } from './client.ts';
import { ftpOptions } from './options.ts';

export const ftp = createServerConnector({
  type: 'ftp',
  serverDescription: 'an FTP or FTPS server',
  options: ftpOptions,
  open: (options) => createRemoteFileSystem(createFtpClient(options)),
});
