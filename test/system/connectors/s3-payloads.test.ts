import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../support/cluster.ts';
import { isProgramMissing } from '../../support/servers.ts';
import { startS3 } from './support/file-servers.ts';

test.skipIf(isProgramMissing('S3', 'weed', 'openssl'))(
  'large payloads are stored in a bucket, where a node without the setting finds them too',
  async () => {
    const server = await startS3();
    onTestFinished(() => server.stop());
    const cluster = await startCluster({ workers: 1, settings: { payloadStore: 'vault/payloads' } });
    onTestFinished(() => cluster.destroy());
    await cluster.save({ name: 'double', read: { format: 'jsonl' }, steps: [{ set: { twice: 'record.n * 2' } }] });
    const createLines = (createRecord) =>
      Array.from({ length: 100_000 }, (_, n) => `${JSON.stringify(createRecord(n))}\n`).join('');
    const note = 'x'.repeat(90);
    const input = createLines((n) => ({ n, note }));

    const early = await cluster.fetch('/api/profiles/double/jobs', { method: 'POST', body: input.slice(0, 300_000) });
    expect(early.ok).toBe(false);
    expect(await early.text()).toContain('vault');

    const source = JSON.stringify({ name: 'vault', type: 's3', options: server.options });
    await cluster.api('POST', '/apply', { definitions: [{ kind: 'connection', name: 'vault', source }] });
    const job = await cluster.run('double', input);
    expect(job.status).toBe('succeeded');
    const { Contents } = await server.client.listObjectsV2({ Bucket: server.options.bucket, Prefix: 'payloads/' });
    const output = createLines((n) => ({ n, note, twice: n * 2 }));
    expect(Contents.map(({ Size }) => Size).sort((a, b) => a - b)).toEqual([input.length, output.length]);
    expect(existsSync(join(cluster.data, 'payloads'))).toBe(false);

    await cluster.controllers[0].stop();
    await cluster.startNode('controller', { payloadStore: undefined });
    expect((await cluster.getPayload(job.id)) === output).toBe(true);
  },
);
