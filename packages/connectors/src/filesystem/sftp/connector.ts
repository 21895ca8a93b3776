import { createRemoteFileSystem } from '../remote-file-system.ts';
import { createServerConnector } from '../server-connector.ts';
import { createSftpClient } from './client.ts';
import { sftpOptions } from './options.ts';

export const sftp = createServerConnector({
  type: 'sftp',
  serverDescription: 'an SFTP server',
  options: sftpOptions,
  open: (options) => createRemoteFileSystem(createSftpClient(options)),
});
