import { execFile, execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { connect } from 'amqplib';
import { connectAsync } from 'mqtt';
import {
  createCertificate,
  findProgram,
  findFreePorts,
  createTempDirectory,
  startServer,
} from '../../../support/servers.ts';

const ACCOUNT = { user: 'yard', password: 'p@ss/word1' };

/** Avoids Debian's wrapper script, which switches to the system's user and directories. */
export const RABBITMQ = findProgram('/usr/lib/rabbitmq/bin/rabbitmq-server') ?? 'rabbitmq-server';

export async function startRabbitmq() {
  const directory = createTempDirectory();
  const [port, tlsPort, epmdPort, nodePort] = await findFreePorts(4);
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const settings = [
    `listeners.tcp.1 = 127.0.0.1:${port}`,
    `listeners.ssl.1 = 127.0.0.1:${tlsPort}`,
    `ssl_options.certfile = ${certFile}`,
    `ssl_options.keyfile = ${keyFile}`,
    'ssl_options.verify = verify_none',
    'distribution.listener.interface = 127.0.0.1',
    `default_user = ${ACCOUNT.user}`,
    `default_pass = ${ACCOUNT.password}`,
  ];
  writeFileSync(join(directory.path, 'rabbitmq.conf'), `${settings.join('\n')}\n`);
  const env = {
    HOME: directory.path,
    ERL_EPMD_PORT: String(epmdPort),
    ERL_EPMD_ADDRESS: '127.0.0.1',
    RABBITMQ_NODENAME: 'yard@localhost',
    RABBITMQ_DIST_PORT: String(nodePort),
    RABBITMQ_CONFIG_FILE: join(directory.path, 'rabbitmq.conf'),
    RABBITMQ_MNESIA_BASE: join(directory.path, 'data'),
    RABBITMQ_LOG_BASE: directory.path,
    RABBITMQ_ENABLED_PLUGINS_FILE: join(directory.path, 'plugins'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none',
  };
  // Erlang would start its name server as a daemon, which outlives the test.
  const epmd = await startServer('epmd', [], { port: epmdPort, env });
  const open = () =>
    connect({ hostname: '127.0.0.1', port, username: ACCOUNT.user, password: ACCOUNT.password }, { noDelay: true });
  const server = await startServer(RABBITMQ, [], {
    port,
    env,
    cwd: directory.path,
    ready: async () => (await open()).close(),
  }).catch((error) => epmd.stop().then(() => Promise.reject(error)));
  const options = (proxyPort = port) => ({ url: `amqp://127.0.0.1:${proxyPort}`, ...ACCOUNT });
  const setDiskFreeLimit = (limit: string) =>
    promisify(execFile)(join(dirname(RABBITMQ), 'rabbitmqctl'), ['set_disk_free_limit', limit], {
      env: { ...process.env, ...env },
    });
  return {
    port,
    tlsPort,
    ca,
    options,
    open,
    setDiskFreeLimit,
    stop: () => server.stop().then(epmd.stop).then(directory.remove),
  };
}

export async function startMosquitto() {
  const directory = createTempDirectory();
  const [port, tlsPort] = await findFreePorts(2);
  const { keyFile, certFile, ca } = createCertificate(directory.path);
  const [passwordFile, aclFile, file] = ['passwords', 'rights', 'mosquitto.conf'].map((name) =>
    join(directory.path, name),
  );
  execFileSync(findProgram('mosquitto_passwd')!, ['-c', '-b', passwordFile, ACCOUNT.user, ACCOUNT.password]);
  writeFileSync(aclFile, `user ${ACCOUNT.user}\ntopic readwrite open/#\n`);
  const settings = [
    `user ${userInfo().username}`,
    `password_file ${passwordFile}`,
    `acl_file ${aclFile}`,
    'max_queued_messages 1000000',
    'max_packet_size 20000000',
    'set_tcp_nodelay true',
    `listener ${port} 127.0.0.1`,
    `listener ${tlsPort} 127.0.0.1`,
    `certfile ${certFile}`,
    `keyfile ${keyFile}`,
  ];
  writeFileSync(file, `${settings.join('\n')}\n`);
  const server = await startServer('mosquitto', ['-c', file], { port });
  const options = (proxyPort = port) => ({ url: `mqtt://127.0.0.1:${proxyPort}`, ...ACCOUNT });
  const open = async (settings = {}) =>
    connectAsync(options().url, {
      username: ACCOUNT.user,
      password: ACCOUNT.password,
      protocolVersion: 5,
      reconnectPeriod: 0,
      ...settings,
    });
  return { port, tlsPort, ca, options, open, stop: () => server.stop().then(directory.remove) };
}
