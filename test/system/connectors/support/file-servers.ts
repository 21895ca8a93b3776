import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import {
  createCertificate,
  findFreePort,
  findFreePorts,
  isRoot,
  createTempDirectory,
  startServer,
  unprivileged,
} from '../../../support/servers.ts';

/** OpenSSH, serving only SFTP. `root` is a session's initial directory. */
export async function startSftp(serverFlags = '') {
  const directory = createTempDirectory(unprivileged);
  const resolvePath = (name: string) => join(directory.path, name);
  const generateKey = (name: string, ...flags: string[]) => {
    execFileSync('ssh-keygen', ['-q', '-N', '', '-C', '', ...flags, '-f', resolvePath(name)], unprivileged);
    return readFileSync(resolvePath(`${name}.pub`), 'utf8').trim();
  };
  const hostKeys = { ed25519: generateKey('ed25519', '-t', 'ed25519'), ecdsa: generateKey('ecdsa', '-t', 'ecdsa') };
  generateKey('user', '-t', 'ed25519');
  const root = createSharedDirectory(resolvePath('root'));
  const port = await findFreePort();
  const settings = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${resolvePath('ed25519')}`,
    `HostKey ${resolvePath('ecdsa')}`,
    `AuthorizedKeysFile ${resolvePath('user.pub')}`,
    'PidFile none',
    'StrictModes no',
    // As in Debian's own settings. Without it, an account that has no password cannot sign in with a key.
    'UsePAM yes',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
    'DisableForwarding yes',
    'Subsystem sftp internal-sftp',
    `ForceCommand internal-sftp -d ${root} ${serverFlags}`,
  ];
  writeFileSync(resolvePath('sshd_config'), settings.join('\n'));
  const server = await startServer('sshd', ['-D', '-e', '-f', resolvePath('sshd_config')], { port, ...unprivileged });
  return {
    root,
    port,
    hostKeys,
    fingerprint: execFileSync('ssh-keygen', ['-l', '-f', resolvePath('ed25519.pub')], { encoding: 'utf8' }).split(
      ' ',
    )[1],
    options: {
      host: '127.0.0.1',
      port,
      user: isRoot ? 'nobody' : userInfo().username,
      privateKey: readFileSync(resolvePath('user'), 'utf8'),
      hostKey: hostKeys.ed25519,
    },
    stop: () => server.stop().then(directory.remove),
  };
}

/** vsftpd, with an anonymous account that may write. `root` is a session's initial directory. */
export async function startFtp(encryption: 'none' | 'explicit' | 'implicit', moreSettings: string[] = []) {
  const directory = createTempDirectory(unprivileged);
  const root = createSharedDirectory(join(directory.path, 'root'));
  const port = await findFreePort();
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const enable = (names: string) => names.split(' ').map((name) => `${name}=YES`);
  const disable = (names: string) => names.split(' ').map((name) => `${name}=NO`);
  const settings = [
    ...enable('listen run_as_launching_user anonymous_enable write_enable'),
    ...enable('anon_upload_enable anon_mkdir_write_enable anon_other_write_enable'),
    ...disable('background anon_world_readable_only seccomp_sandbox isolate isolate_network'),
    ...(encryption === 'none' ? [] : enable('ssl_enable allow_anon_ssl force_anon_logins_ssl force_anon_data_ssl')),
    ...(encryption === 'implicit' ? enable('implicit_ssl') : []),
    'listen_address=127.0.0.1',
    `listen_port=${port}`,
    `anon_root=${root}`,
    'anon_umask=022',
    `rsa_cert_file=${certFile}`,
    `rsa_private_key_file=${keyFile}`,
    ...moreSettings,
  ];
  const file = join(directory.path, 'vsftpd.conf');
  // vsftpd requires a configuration file that its user owns.
  execFileSync('tee', [file], { input: `${settings.join('\n')}\n`, ...unprivileged });
  const server = await startServer('vsftpd', [file], { port, ...unprivileged });
  return {
    root,
    port,
    options: { host: '127.0.0.1', port, encryption, tls: { ca } },
    stop: () => server.stop().then(directory.remove),
  };
}

/** SeaweedFS with one bucket, over HTTP and HTTPS. */
export async function startS3() {
  const directory = createTempDirectory();
  const [port, httpsPort, ...others] = await findFreePorts(9);
  const credentials = { accessKeyId: 'yardmaster', secretAccessKey: crypto.randomUUID() };
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  const config = join(directory.path, 's3.json');
  const identity = { name: 'yardmaster', credentials: keys, actions: ['Admin', 'Read', 'Write', 'List'] };
  writeFileSync(config, JSON.stringify({ identities: [identity] }));
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const ports = ['master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const flags = {
    dir: directory.path,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,

    'master.volumeSizeLimitMB': 1024,
    'volume.max': 32,
    'volume.minFreeSpace': '100MiB',
    'filer.localSocket': join(directory.path, 'filer.sock'),
    s3: true,
    's3.config': config,
    's3.localSocket': join(directory.path, 's3.sock'),
    's3.port': port,
    's3.port.https': httpsPort,
    's3.port.iceberg': 0,
    's3.key.file': keyFile,
    's3.cert.file': certFile,
    ...Object.fromEntries([...ports, 's3.port.grpc'].map((name, index) => [name, others[index]])),
  };
  const endpoint = `http://127.0.0.1:${port}`;
  const bucket = 'orders';
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { ...credentials },
    requestChecksumCalculation: 'WHEN_REQUIRED',
  });
  const server = await startServer('weed', ['server', ...Object.entries(flags).map(([name, to]) => `-${name}=${to}`)], {
    port,
    cwd: directory.path,
    async ready() {
      await client.headBucket({ Bucket: bucket }).catch(() => client.createBucket({ Bucket: bucket }));
      // The server accepts requests some seconds before its volumes are writable.
      const getLocation = (index) => ({ Bucket: bucket, Key: `ready/${index}` });
      await Promise.all(
        [1, 2, 3, 4].map((index) => client.putObject({ ...getLocation(index), Body: Buffer.alloc(100_000) })),
      );
    },
  });
  return {
    port,
    client,
    https: { endpoint: `https://127.0.0.1:${httpsPort}`, ca },
    options: { endpoint, bucket, ...credentials },
    stop: () => (client.destroy(), server.stop().then(directory.remove)),
  };
}

/** Creates a directory that both the test and an unprivileged server can write to. */
export function createSharedDirectory(path: string) {
  mkdirSync(path, { recursive: true });
  chmodSync(path, 0o777);
  return path;
}
