import { afterAll, onTestFinished } from 'vitest';
import { startCluster, type Cluster } from '../../../support/cluster.ts';

let shared: Promise<Cluster> | undefined;
let profileCount = 0;

afterAll(async () => (await shared)?.destroy());

/** Saves a profile for one test, in a cluster of real nodes that the tests of a file share. */
export async function deployProfile(profile: object) {
  const cluster = await (shared ??= startCluster({ workers: 1 }));
  const name = `profile-${++profileCount}`;
  await cluster.save({ name, ...profile });
  onTestFinished(() => cluster.api('DELETE', `/profiles/${name}`));

  const listSucceededJobs = () => cluster.listJobs(`profile=${name}&status=succeeded`);
  return {
    run: (body: unknown) => cluster.run(name, body),
    /** The output of each job that has succeeded. */
    listOutputs: async () => Promise.all((await listSucceededJobs()).map(({ id }) => cluster.getPayload(id))),
    /** Kills the leader, and starts it again after `duringOutage` has resolved. */
    async restartLeader(duringOutage: () => unknown) {
      await cluster.controllers[0].kill();
      await duringOutage();
      await cluster.controllers[0].start();
    },
  };
}
