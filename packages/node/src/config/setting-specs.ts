export interface SettingSpec {
  kind: 'text' | 'path' | 'port' | 'integer' | 'count' | 'amount' | 'duration' | 'period' | 'list' | 'switch';
  default?: string;
  choices?: readonly string[];
  /** Only this kind of node reads it. */
  role?: 'controller' | 'worker';
  description: string;
}

/** Every setting. Plain data, so that the command can list its flags without loading anything else. */
export const SETTINGS = {
  data: { kind: 'path', default: 'data', description: 'The data directory.' },
  files: {
    kind: 'path',
    description: 'Where relative paths in profiles resolve. By default `files` in the data directory.',
  },
  database: { kind: 'text', description: 'A `postgres://` URL. By default SQLite in the data directory.' },
  secret: {
    kind: 'text',
    description: 'The cluster secret, 32 characters or more. With SQLite it is generated into the data directory.',
  },
  oldSecret: {
    kind: 'text',
    description:
      'The cluster secret that `secret` replaces, until `cluster rotate-secret` has run. By default the file `secret.old` in the data directory.',
  },
  name: { kind: 'text', description: "The node's name. By default made from its host, role and port." },
  host: { kind: 'text', default: '127.0.0.1', description: 'The address to listen on.' },
  advertise: {
    kind: 'text',
    description: "The address that others use. By default `host`, or this machine's if that is a wildcard.",
  },
  httpPort: {
    kind: 'port',
    description: 'The HTTP port: 8080 for a controller, 8081 for a worker. With 0, any free one.',
  },
  messagePort: {
    kind: 'port',
    default: '8020',
    description: "The port of a controller's message service. With 0, any free one.",
  },
  tlsCert: { kind: 'path', description: 'A PEM certificate chain. With `tlsKey`, the HTTP port uses TLS.' },
  tlsKey: { kind: 'path', description: 'The PEM key of `tlsCert`.' },
  maxUpload: {
    kind: 'count',
    default: '10240',
    description: 'The maximum size of one input sent over HTTP, in megabytes.',
  },
  stallTimeout: {
    kind: 'duration',
    default: '1m',
    description:
      'The time within which an upload must send 16 KiB, a download must make progress, and a client must respond.',
  },
  maxConnections: {
    kind: 'count',
    default: '10000',
    description: 'The maximum number of concurrent connections to the HTTP port. Further ones are closed.',
  },
  payloadStore: {
    kind: 'text',
    description:
      'An S3 connection, and an optional prefix, for payloads over 256 KB: `archive/payloads`. By default they stay with the database.',
  },
  plugins: {
    kind: 'list',
    default: '',
    description:
      'Packages or files that add agents, responses, formats and steps, comma-separated. The same on every node.',
  },
  logLevel: {
    kind: 'text',
    default: 'info',
    choices: ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'],
    description: 'How much is logged.',
  },
  traceUrl: {
    kind: 'text',
    description:
      'An OTLP/HTTP collector, such as `http://127.0.0.1:4318`, which turns tracing on. By default from `OTEL_EXPORTER_OTLP_ENDPOINT`.',
  },
  traceOneIn: {
    kind: 'count',
    default: '1',
    description: 'Of this many chains that come without a `traceparent`, one is traced.',
  },
  metricProfiles: {
    kind: 'count',
    default: '200',
    role: 'controller',
    description: 'How many profiles get a label of their own in the metrics. The rest are summed as `(other)`.',
  },
  trustedProxies: {
    kind: 'list',
    default: '',
    role: 'controller',
    description:
      'The addresses and ranges whose `X-Forwarded-For` and `X-Forwarded-Proto` are trusted, comma-separated. By default none.',
  },
  priority: {
    kind: 'integer',
    default: '0',
    role: 'controller',
    description: 'The healthy controller with the highest priority becomes the leader.',
  },
  maxBacklog: {
    kind: 'amount',
    default: '10000000',
    role: 'controller',
    description: 'How many jobs may be queued or running before input is refused and agents pause.',
  },
  minFreeDisk: {
    kind: 'amount',
    default: '512',
    role: 'controller',
    description:
      "The megabytes of the data directory's disk that are kept for accepted jobs. Below that, input is refused.",
  },
  maxDatabase: {
    kind: 'amount',
    role: 'controller',
    description: 'The megabytes of database at which input is refused. By default there is no such limit.',
  },
  leaderFile: {
    kind: 'path',
    role: 'controller',
    description: "A file that marks the leader. It holds the lease's expiry.",
  },
  adminPassword: {
    kind: 'text',
    role: 'controller',
    description: 'The password of `admin` in a new database. By default generated and shown once.',
  },
  adminToken: { kind: 'text', role: 'controller', description: 'An admin token to create in a new database.' },
  oidcIssuer: {
    kind: 'text',
    role: 'controller',
    description: "An OpenID Connect provider's issuer URL. With it, the login offers single sign-on.",
  },
  oidcClientId: { kind: 'text', role: 'controller', description: "The Control Center's client id at that provider." },
  oidcClientSecret: { kind: 'text', role: 'controller', description: "The client's secret. A public client has none." },
  oidcRoles: {
    kind: 'list',
    default: '',
    role: 'controller',
    description: 'Which group gets which role, such as `it=admin,shop=submitter:orders+returns,*=viewer`.',
  },
  oidcScopes: {
    kind: 'list',
    default: 'profile,email',
    role: 'controller',
    description: 'The scopes to ask for besides `openid`. Some providers return groups only with `groups`.',
  },
  oidcGroupsClaim: {
    kind: 'text',
    default: 'groups',
    role: 'controller',
    description: "The claim that lists a user's groups. Dots select nested keys: `realm_access.roles`.",
  },
  oidcNameClaim: {
    kind: 'text',
    default: 'preferred_username',
    role: 'controller',
    description: 'The claim that names a user. If it is missing, `email` and then `sub` are used.',
  },
  keepJobs: {
    kind: 'period',
    default: '30d',
    role: 'controller',
    description: "How long ended jobs are kept, or `forever`, unless their profile's `keep` says otherwise.",
  },
  keepPayloads: {
    kind: 'period',
    role: 'controller',
    description: 'How long their inputs and outputs are kept. By default as long as the jobs.',
  },
  keepAudit: {
    kind: 'period',
    default: '400d',
    role: 'controller',
    description: 'How long the audit log and ended incidents are kept.',
  },
  labels: {
    kind: 'list',
    default: '',
    role: 'worker',
    description: "Labels that a profile's `route` can ask for, comma-separated.",
  },
  threads: {
    kind: 'count',
    role: 'worker',
    description: 'How many job threads work at once. By default one for each core, from 2 to 4.',
  },
  threadMemory: {
    kind: 'count',
    default: '512',
    role: 'worker',
    description: 'The megabytes of JavaScript heap that a job thread may use.',
  },
  concurrency: {
    kind: 'count',
    default: '64',
    role: 'worker',
    description: 'How many slow jobs of one profile it takes at once.',
  },
  leaderHeartbeat: {
    kind: 'duration',
    default: '1s',
    role: 'controller',
    description: 'How often the leader renews its lease.',
  },
  leaderMissedHeartbeats: {
    kind: 'count',
    default: '3',
    role: 'controller',
    description: 'How many of them may fail before another controller takes over.',
  },
  heartbeat: { kind: 'duration', default: '1s', description: 'How often a node renews its membership.' },
  missedHeartbeats: { kind: 'count', default: '3', description: 'How many of them may fail before the node is lost.' },
  drainGrace: {
    kind: 'duration',
    default: '3s',
    description: 'How long a node still serves HTTP after its `/health` has turned 503, for load balancers.',
  },
  drainTimeout: {
    kind: 'duration',
    default: '10m',
    description: 'How long a node that stops waits for its running jobs.',
  },
  join: {
    kind: 'list',
    default: '',
    role: 'worker',
    description:
      'Controllers that supply the database URL and the shared settings, as `HOST` or `HOST:PORT`, comma-separated.',
  },
  multicast: {
    kind: 'switch',
    default: 'false',
    description: 'A controller answers in the multicast group, and a worker without `join` asks there.',
  },
  multicastAddress: { kind: 'text', default: '239.255.187.1', description: 'The IPv4 multicast group.' },
  multicastPort: { kind: 'port', default: '49155', description: "The group's UDP port." },
  multicastTtl: {
    kind: 'integer',
    default: '1',
    description: 'The TTL of multicast packets. With 1 they cross no router.',
  },
  multicastInterface: {
    kind: 'text',
    description: "This machine's address on the network to use for the group. By default the system chooses.",
  },
  allowNames: {
    kind: 'list',
    default: '',
    role: 'controller',
    description: 'The names that may join, such as `worker-*`, comma-separated. By default any.',
  },
  allowAddresses: {
    kind: 'list',
    default: '',
    role: 'controller',
    description: 'The addresses and ranges that may join, such as `10.0.0.0/24`, comma-separated. By default any.',
  },
  checkUrl: {
    kind: 'text',
    description: 'The URL of an application. While it is down, the node neither leads nor takes work.',
  },
  checkInterval: { kind: 'duration', default: '1s', description: 'The interval between two checks of `checkUrl`.' },
  checkRise: { kind: 'count', default: '2', description: 'How many checks in a row must pass for it to be up.' },
  checkFall: { kind: 'count', default: '3', description: 'How many checks in a row must fail for it to be down.' },
  checkConnectTimeout: { kind: 'duration', default: '1s', description: 'How long a check waits for a connection.' },
  checkReadTimeout: { kind: 'duration', default: '2s', description: 'How long a check then waits for the response.' },
  proxyPort: {
    kind: 'port',
    role: 'controller',
    description: "A TCP port that is forwarded to `proxyTargetPort` on the leader's machine.",
  },
  proxyTargetPort: { kind: 'port', role: 'controller', description: "The application's port, for `proxyPort`." },
  eventLog: {
    kind: 'path',
    role: 'controller',
    description: "A file to append the whole cluster's events to, as JSON lines.",
  },
} as const satisfies Record<string, SettingSpec>;

export type SettingName = keyof typeof SETTINGS;

/** Values from the command line, by setting, and the settings file as `config`. */
export type Flags = Partial<Record<SettingName | 'config', string>>;

export function getFlagName(setting: string): string {
  return `--${setting.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function getVariableName(setting: string): string {
  return `YARDMASTER_${setting.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
