// Entry point of a node process. The supervisor sends its role and flags, and restarts it after a crash.
import { flushCompileCache } from 'node:module';
import {
  EXIT_REFUSED,
  EXIT_RESTART,
  type NodeLaunch,
  type NodeStarted,
  type SupervisorMessage,
} from '@yardmaster/node/supervisor';

let onStop: (isClusterShutdown: boolean) => void = () => process.exit(0);

// Ctrl-C and systemd also signal the supervisor. The delay lets its message, with the stop mode, arrive first.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => setTimeout(() => onStop(false), 20));
// The node must not outlive its supervisor. `process.exit` would wait for threads, which may be blocked.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
process.on('message', (message: SupervisorMessage) => {
  if ('stop' in message) onStop(message.stop === 'together');
  else runNode(message).catch(exitWithError);
});

function exitWithError(error: unknown): never {
  console.error(`yardmaster: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(EXIT_REFUSED);
}

async function runNode({ role, flags }: NodeLaunch): Promise<void> {
  const [{ resolveSettings }, start] = await Promise.all([
    import('@yardmaster/node'),
    role === 'controller'
      ? import('@yardmaster/controller').then(({ startController }) => startController)
      : import('@yardmaster/worker').then(({ startWorker }) => startWorker),
  ]);
  const settings = await resolveSettings(role, flags);
  const running = await start(settings);
  const { node, ports, password } = running;

  let exitCode: number | undefined;
  const stop = (isClusterShutdown: boolean, code: number): void => {
    const isFirst = exitCode === undefined;
    // A stop signal (code 0) overrides a restart in progress.
    exitCode = Math.min(exitCode ?? code, code);
    if (!isFirst) return;
    node.log.info('draining');
    running.stop(isClusterShutdown).then(() => process.exit(exitCode), exitWithError);
  };
  onStop = (isClusterShutdown) => stop(isClusterShutdown, 0);
  void node.exitRequested.promise.then((cause) =>
    cause === 'restart' ? stop(false, EXIT_RESTART) : exitWithError(cause),
  );

  const { data, files, httpPort } = settings;
  process.send!({
    name: node.name,
    url: node.url,
    data,
    files,
    anyPort: httpPort === 0,
    ports,
    password,
  } satisfies NodeStarted);
  // Node.js would otherwise write the cache only on a clean exit.
  flushCompileCache();
}
