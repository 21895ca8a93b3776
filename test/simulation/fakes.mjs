// A module hook that replaces these I/O modules with fakes. All other product code is real.
const FAKES = Object.entries({
  'protocol/src/transport/cluster-transport.ts': './network.ts',
  'node/src/membership/probe.ts': './probe.ts',
  'node/src/membership/join-config.ts': './invitation.ts',
  'engine/src/threads/authoring-thread.ts': './threads.ts',
  'node/src/log.ts': './log.ts',
  'connectors/src/filesystem/local/local-file-system.ts': './disk.ts',
  'engine/src/threads/thread-pool.ts': './threads.ts',
});

export function resolve(specifier, context, nextResolve) {
  const resolved = nextResolve(specifier, context);
  const [, fake] = FAKES.find(([file]) => resolved.url.endsWith(file)) ?? [];
  return fake ? nextResolve(new URL(fake, import.meta.url).href, context) : resolved;
}
