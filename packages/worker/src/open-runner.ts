import { loadProfile, JobRunner } from '@yardmaster/engine';
import type { Node } from '@yardmaster/node';
import type { SharedState, WorkerCapabilities } from '@yardmaster/protocol';
import { createControlNumberAllocator } from '@yardmaster/store';

/** Creates the engine's `Runner` with the store and settings of `node`. */
export async function openRunner(node: Node, capabilities: WorkerCapabilities, state: SharedState): Promise<JobRunner> {
  const { name, settings, store, membership, catalog, clusterId, keyring } = node;
  const tracing = settings.traceUrl ? await import('./tracing/traced-runner.ts') : undefined;
  const runnerArguments: ConstructorParameters<typeof JobRunner> = [
    {
      node: name,
      clusterId,
      encryptor: keyring,
      filesRoot: settings.files,
      threads: settings.threads,
      memoryMb: settings.threadMemory,
      concurrency: settings.concurrency,
      now: membership.now,
      services: {
        read: (payload) => store.payloads.read(payload),
        write: (chunks, root) => store.payloads.write(chunks, root),
        nextCounterValue: createControlNumberAllocator(store.database),
        findOriginalJob: (job, fingerprint, withinMs) => store.duplicates.findOriginalJob(job, fingerprint, withinMs),
        isAcknowledged: (job) => store.acknowledgements.isAcknowledged(job),
        readState: (key) => state.readState(key),
        changeState: (key, change) => state.changeState(key, change),
      },
      async mayRunAgain(id) {
        const job = await store.jobs.find(id);
        return job !== undefined && job.outcome?.status !== 'succeeded';
      },
      getJobCreatedAt: async (id) => (await store.jobs.find(id))?.createdAt ?? 0,
      hasCheckpoint: (job) => store.jobs.hasCheckpoint(job),
      async loadVersion(profile, version) {
        const saved = await store.definitions.findVersion('profile', profile, version);
        return saved && loadProfile(profile, version, saved.source, true);
      },
    },
    catalog.current,
    capabilities,
  ];
  return tracing ? new tracing.TracedRunner(node, ...runnerArguments) : new JobRunner(...runnerArguments);
}
