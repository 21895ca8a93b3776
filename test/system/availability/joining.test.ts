import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { createUnjoinedWorker } from '../../support/operations.ts';
import { findFreePort } from '../../support/servers.ts';

describe.each(DATABASES)('joining on %s', (database) => {
  let cluster, controller, join, group;
  const listNodeNames = async () => (await cluster.api('GET', '/nodes')).items.map(({ name }) => name);

  beforeAll(async () => {
    group = {
      multicast: 'true',
      multicastInterface: '127.0.0.1',
      multicastPort: await findFreePort(),
      multicastTtl: 0,
    };
    cluster = await startCluster({ database, controllers: 0, workers: 0 });
    controller = await cluster.startNode('controller', {
      ...group,
      allowNames: 'worker-*',
      allowAddresses: '127.0.0.0/8',
    });
    join = `127.0.0.1:${controller.messagePort}`;
  });
  afterAll(() => cluster?.destroy());

  test("a worker needs only the secret and a host, and then shares the cluster's payloads and files", async () => {
    await cluster.save({ name: 'copy', responses: [{ type: 'file', directory: 'out', name: 'large.txt' }] });
    await createUnjoinedWorker(cluster, 'worker-by-host').start('--join', join);
    const large = 'x'.repeat(2_000_000);
    expect(await cluster.run('copy', large)).toMatchObject({ status: 'succeeded', node: 'worker-by-host' });
    expect((await cluster.readDirectory('out'))['large.txt'] === large).toBe(true);
  });

  test('with multicast it needs no host', async () => {
    await createUnjoinedWorker(cluster, 'worker-by-multicast', group).start();
    expect(await listNodeNames()).toContain('worker-by-multicast');
  });

  test('a wrong secret is named as the cause', async () => {
    const worker = createUnjoinedWorker(cluster, 'worker-wrong', {
      join,
      secret: 'another-secret-0123456789abcdefghij',
    });
    await expect(worker.start()).rejects.toThrow(/has another cluster secret/);
    expect(await worker.exited).toBe(1);
  });

  test('the allow list keeps out a name, also of a controller that knows the database', async () => {
    await expect(cluster.startNode('controller', { name: 'stray', priority: 9 })).rejects.toThrow(
      /"stray" is not in the controller's allowNames/,
    );
    expect(await listNodeNames()).not.toContain('stray');
    expect(await cluster.getLeader()).toBe(controller);
  });
});
