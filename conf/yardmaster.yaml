# Every setting, with its default. Variables and flags override this file.

# The data directory.
# data: data

# Where relative paths in profiles resolve. By default files in the data directory.
# files:

# A postgres:// URL. By default SQLite in the data directory.
# database:

# The cluster secret, 32 characters or more. With SQLite it is generated into the data directory.
# secret:

# The cluster secret that secret replaces, until cluster rotate-secret has run. By default the file secret.old in the data directory.
# oldSecret:

# The node's name. By default made from its host, role and port.
# name:

# The address to listen on.
# host: 127.0.0.1

# The address that others use. By default host, or this machine's if that is a wildcard.
# advertise:

# The HTTP port: 8080 for a controller, 8081 for a worker. With 0, any free one.
# httpPort:

# The port of a controller's message service. With 0, any free one.
# messagePort: 8020

# A PEM certificate chain. With tlsKey, the HTTP port uses TLS.
# tlsCert:

# The PEM key of tlsCert.
# tlsKey:

# The maximum size of one input sent over HTTP, in megabytes.
# maxUpload: 10240

# The time within which an upload must send 16 KiB, a download must make progress, and a client must respond.
# stallTimeout: 1m

# The maximum number of concurrent connections to the HTTP port. Further ones are closed.
# maxConnections: 10000

# An S3 connection, and an optional prefix, for payloads over 256 KB: archive/payloads. By default they stay with the database.
# payloadStore:

# Packages or files that add agents, responses, formats and steps, comma-separated. The same on every node.
# plugins:

# How much is logged.
# logLevel: info

# An OTLP/HTTP collector, such as http://127.0.0.1:4318, which turns tracing on. By default from OTEL_EXPORTER_OTLP_ENDPOINT.
# traceUrl:

# Of this many chains that come without a traceparent, one is traced.
# traceOneIn: 1

# How many profiles get a label of their own in the metrics. The rest are summed as (other). For controllers.
# metricProfiles: 200

# The addresses and ranges whose X-Forwarded-For and X-Forwarded-Proto are trusted, comma-separated. By default none. For controllers.
# trustedProxies:

# The healthy controller with the highest priority becomes the leader. For controllers.
# priority: 0

# How many jobs may be queued or running before input is refused and agents pause. For controllers.
# maxBacklog: 10000000

# The megabytes of the data directory's disk that are kept for accepted jobs. Below that, input is refused. For controllers.
# minFreeDisk: 512

# The megabytes of database at which input is refused. By default there is no such limit. For controllers.
# maxDatabase:

# A file that marks the leader. It holds the lease's expiry. For controllers.
# leaderFile:

# The password of admin in a new database. By default generated and shown once. For controllers.
# adminPassword:

# An admin token to create in a new database. For controllers.
# adminToken:

# An OpenID Connect provider's issuer URL. With it, the login offers single sign-on. For controllers.
# oidcIssuer:

# The Control Center's client id at that provider. For controllers.
# oidcClientId:

# The client's secret. A public client has none. For controllers.
# oidcClientSecret:

# Which group gets which role, such as it=admin,shop=submitter:orders+returns,*=viewer. For controllers.
# oidcRoles:

# The scopes to ask for besides openid. Some providers return groups only with groups. For controllers.
# oidcScopes: profile,email

# The claim that lists a user's groups. Dots select nested keys: realm_access.roles. For controllers.
# oidcGroupsClaim: groups

# The claim that names a user. If it is missing, email and then sub are used. For controllers.
# oidcNameClaim: preferred_username

# How long ended jobs are kept, or forever, unless their profile's keep says otherwise. For controllers.
# keepJobs: 30d

# How long their inputs and outputs are kept. By default as long as the jobs. For controllers.
# keepPayloads:

# How long the audit log and ended incidents are kept. For controllers.
# keepAudit: 400d

# Labels that a profile's route can ask for, comma-separated. For workers.
# labels:

# How many job threads work at once. By default one for each core, from 2 to 4. For workers.
# threads:

# The megabytes of JavaScript heap that a job thread may use. For workers.
# threadMemory: 512

# How many slow jobs of one profile it takes at once. For workers.
# concurrency: 64

# How often the leader renews its lease. For controllers.
# leaderHeartbeat: 1s

# How many of them may fail before another controller takes over. For controllers.
# leaderMissedHeartbeats: 3

# How often a node renews its membership.
# heartbeat: 1s

# How many of them may fail before the node is lost.
# missedHeartbeats: 3

# How long a node still serves HTTP after its /health has turned 503, for load balancers.
# drainGrace: 3s

# How long a node that stops waits for its running jobs.
# drainTimeout: 10m

# Controllers that supply the database URL and the shared settings, as HOST or HOST:PORT, comma-separated. For workers.
# join:

# A controller answers in the multicast group, and a worker without join asks there.
# multicast: false

# The IPv4 multicast group.
# multicastAddress: 239.255.187.1

# The group's UDP port.
# multicastPort: 49155

# The TTL of multicast packets. With 1 they cross no router.
# multicastTtl: 1

# This machine's address on the network to use for the group. By default the system chooses.
# multicastInterface:

# The names that may join, such as worker-*, comma-separated. By default any. For controllers.
# allowNames:

# The addresses and ranges that may join, such as 10.0.0.0/24, comma-separated. By default any. For controllers.
# allowAddresses:

# The URL of an application. While it is down, the node neither leads nor takes work.
# checkUrl:

# The interval between two checks of checkUrl.
# checkInterval: 1s

# How many checks in a row must pass for it to be up.
# checkRise: 2

# How many checks in a row must fail for it to be down.
# checkFall: 3

# How long a check waits for a connection.
# checkConnectTimeout: 1s

# How long a check then waits for the response.
# checkReadTimeout: 2s

# A TCP port that is forwarded to proxyTargetPort on the leader's machine. For controllers.
# proxyPort:

# The application's port, for proxyPort. For controllers.
# proxyTargetPort:

# A file to append the whole cluster's events to, as JSON lines. For controllers.
# eventLog:
