import { setTimeout as sleep } from 'node:timers/promises';
import { readOrCreateFilesMarker, Node, type RunningNode, type Settings } from '@yardmaster/node';
import { getErrorMessage, getMonotonicMs, type WorkerCapabilities } from '@yardmaster/protocol';
import { Assignments } from './assignments/assignments.ts';
import { ListenerHost } from './listeners/listener-host.ts';
import { Listeners } from './listeners/listeners.ts';
import { LeaderSession } from './assignments/leader-session.ts';
import { openRunner } from './open-runner.ts';
import { LocalJobs } from './local-jobs/local-jobs.ts';
import { ClusterState } from './state/cluster-state.ts';

const DRAIN_POLL_INTERVAL_MS = 10;

export async function startWorker(settings: Settings): Promise<RunningNode> {
  const node = new Node('worker', settings);
  await node.listen();
  await node.join(null);
  const { membership, catalog, store, log } = node;

  const marker = await readOrCreateFilesMarker(settings.files);
  let capabilities: WorkerCapabilities = {
    labels: settings.labels,
    sharesFiles: ((await store.metadata.read('files')) ?? marker) === marker,
  };
  const getFilesRootError = (): string | null =>
    capabilities.sharesFiles
      ? null
      : `${settings.files} is not the leader's files directory, so this worker delivers to relative paths only for profiles that are routed to it`;
  const state = new ClusterState(node);
  await state.refresh();
  const runner = await openRunner(node, capabilities, state);
  const updateStartCondition = (): void => runner.pool.setStartCondition(catalog.targetRevision, membership.leaseUntil);
  catalog.on('change', (current) => runner.load(current, capabilities));
  updateStartCondition();
  await runner.pool.warmUp();

  const assignments = new Assignments(runner, () => membership.holdsLease);
  const session: LeaderSession = new LeaderSession(node, assignments, {
    state,
    circuitBreakers: runner.host.circuitBreakers,
    onRevision(revision) {
      void catalog.syncToRevision(revision);
      updateStartCondition();
    },
    onWelcome(sharesFiles) {
      runner.load(catalog.current, (capabilities = { ...capabilities, sharesFiles }));
      if (!sharesFiles) log.warn(getFilesRootError()!);
    },
    onCancel: (ids) =>
      void localJobs
        .cancel(ids)
        .catch((error: unknown) => log.warn(`a cancellation failed: ${getErrorMessage(error)}`)),
    onDrained: () => void membership.heartbeatNow(),
  });
  const localJobs = new LocalJobs(node, runner, (type) => session.notifyLeader(type));
  const listenerHost = new ListenerHost(node, localJobs, () => capabilities);
  const listeners = new Listeners(listenerHost);

  let drainingSince: number | undefined;
  membership.on('lost', () => assignments.revoke());
  membership.on('heartbeat', () => {
    updateStartCondition();
    assignments.handleLeaseRenewal();
    if (listeners.isActive) void node.admissionControl.refresh();
    else node.admissionControl.reset();
    session.syncDrainState();
    if (node.draining !== (drainingSince !== undefined)) void membership.heartbeatNow();
    drainingSince = node.draining ? (drainingSince ?? getMonotonicMs()) : undefined;
    listenerHost.isClosed = !node.stopping && getMonotonicMs() - (drainingSince ?? Infinity) > settings.drainGrace;
  });
  updateStartCondition();
  const isIdle = (): boolean =>
    assignments.size === 0 && localJobs.runs.size === 0 && (session.isDrained || !session.isConnected);
  node.metrics.addGauge(
    'yardmaster_worker_jobs',
    'The jobs that this worker holds.',
    () => assignments.size + localJobs.runs.size,
  );

  await session.firstAttempt.promise;
  if (listeners.isActive) await node.admissionControl.refresh();
  await listeners.start();
  await node.startServing({
    serve: (request, response) => listeners.serve(request, response),
    isIdle,
    getWarning: () => session.connectionError ?? getFilesRootError(),
  });
  log.info(`the worker serves ${node.url}`);

  return {
    node,
    ports: { httpPort: String(node.port) },
    async stop(isClusterShutdown) {
      const deadline = getMonotonicMs() + settings.drainTimeout;
      node.stopping = true;
      session.syncDrainState();
      void membership.heartbeatNow();
      // Keep serving for `drainGrace`, until load balancers have seen the failing health check.
      if (listeners.isActive && !isClusterShutdown)
        await sleep(settings.drainGrace - (getMonotonicMs() - (drainingSince ?? getMonotonicMs())));
      await Promise.all([node.finishRequests(isClusterShutdown), listeners.drain(deadline - getMonotonicMs())]);

      // Stop waiting after two leases without a leader or database. The jobs are stored, and will run again.
      for (
        let stuckSince = getMonotonicMs();
        !isIdle() && getMonotonicMs() < deadline;
        await sleep(DRAIN_POLL_INTERVAL_MS)
      ) {
        if (membership.holdsLease && (session.isConnected || assignments.isBusy || localJobs.runs.size > 0))
          stuckSince = getMonotonicMs();
        else if (getMonotonicMs() - stuckSince > node.leaseMs * 2) break;
      }
      assignments.revoke();
      localJobs.abortAll();
      await runner.close();
      // Leave the cluster first, so that the leader does not treat the disconnect as a crash.
      await node.close();
      session.close();
    },
  };
}
