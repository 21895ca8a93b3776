import { readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLIENT_PATH } from '@yardmaster/protocol';
import { openStore } from '@yardmaster/store';
import Sqlite from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, TOKEN } from '../../support/cluster.ts';
import { openRawConnection } from '../../support/raw-connection.ts';
import { query } from '../../support/postgres.ts';
import { shareCappedCluster } from './capped-cluster.ts';
import { testBoundary, createArray, createText } from './table.ts';

const STALL_MS = 2000;
const MB = 1024 * 1024;

describe.each(DATABASES)('uploads on %s', (database) => {
  let cluster, leader, backup, worker;
  shareCappedCluster({ database, controllers: 2, settings: { stallTimeout: `${STALL_MS}ms` } }, async (started) => {
    cluster = started;
    await cluster.save({ name: 'plain' }, { name: 'web', agent: { type: 'http', path: '/web', reply: 'accepted' } });
    leader = await cluster.getLeader();
    backup = cluster.controllers.find((node) => node !== leader);
    [worker] = cluster.workers;
  });

  const listEndpoints = () => [
    [leader, '/api/profiles/plain/jobs'],
    [backup, '/api/profiles/plain/jobs'],
    [backup, '/api/payloads'],
    [worker, '/web'],
  ];
  const startUpload = ({ url }, path, size, token = TOKEN) =>
    openRawConnection(
      url,
      `POST ${path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${token}\r\nidempotency-key: order\r\ncontent-length: ${size}\r\n\r\n`,
    );

  async function count(table) {
    const sql = `select cast(count(*) as integer) as n from ${table}`;
    if (database === 'postgres') return (await query(cluster.settings.database, sql))[0].n;
    const file = new Sqlite(join(cluster.data, 'yardmaster.db'), { readonly: true });
    const { n: size } = file.prepare(sql).get();
    file.close();
    return size;
  }

  function countOpenPayloads({ pid }) {
    return readdirSync(`/proc/${pid}/fd`).filter((fd) => {
      try {
        return readlinkSync(`/proc/${pid}/fd/${fd}`).includes('/payloads/');
      } catch {
        return false;
      }
    });
  }

  const getResourceCounts = async () => ({
    rows: await count('payload'),
    chunks: await count('payload_chunk'),
    files: readdirSync(cluster.data, { recursive: true }).filter((path) => path.startsWith('payloads/')).length,
    handles: cluster.nodes.flatMap(countOpenPayloads).length,
    claims: await count('claim'),
  });
  const NOTHING = { rows: 0, chunks: 0, files: 0, handles: 0, claims: 0 };

  /** Starts an upload at each endpoint, and resolves once all are being stored. They keep sending until `stall`. */
  async function startPartialUploads(token = TOKEN, endpoints = listEndpoints()) {
    const uploads = endpoints.map(([node, path]) => startUpload(node, path, 8 * MB, token));
    let sent = 0;
    const send = (size) => ((sent += size), uploads.forEach(({ socket }) => socket.write(Buffer.alloc(size))));
    send(MB);
    const moving = setInterval(send, STALL_MS / 10, 16 * 1024);
    const stall = () => clearInterval(moving);
    onTestFinished(stall);
    await expect.poll(getResourceCounts).toMatchObject({ rows: uploads.length });
    return { uploads, stall, finish: () => (stall(), send(8 * MB - sent)) };
  }

  test('those whose senders hang up hold nothing', async () => {
    for (const { socket } of (await startPartialUploads()).uploads) socket.destroy();
    await expect.poll(getResourceCounts).toEqual(NOTHING);
  });

  test('those that trickle or stand still are dropped, whatever reads them, and hold nothing', async () => {
    const { uploads, stall } = await startPartialUploads();
    stall();
    const small = [...listEndpoints(), [backup, '/api/session'], [leader, '/api/apply']].map(([node, path]) =>
      startUpload(node, path, 1000),
    );
    const refused = startUpload(worker, '/web', MB, 'no token');
    const trickle = setInterval(
      () => [uploads[0], uploads[3], refused, ...small].forEach(({ socket }) => socket.write(' ')),
      200,
    );
    onTestFinished(() => clearInterval(trickle));
    await Promise.all([...uploads, ...small, refused].map(({ closed }) => closed));
    await expect.poll(getResourceCounts).toEqual(NOTHING);
  });

  test("a client's connection that stops in the middle of a frame is closed", async () => {
    const upgrade = `GET ${CLIENT_PATH} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${TOKEN}\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${btoa(createText(16))}\r\n\r\n`;
    const halfFrame = Buffer.concat([Buffer.from([0x82, 0xff, 0, 0, 0, 0, 0, 0x70, 0, 0]), Buffer.alloc(MB)]);
    await Promise.all(
      [leader, backup].map(async ({ url }) => {
        const { socket, getReceived, closed } = openRawConnection(url, upgrade);
        await expect.poll(getReceived).toContain('101 Switching');
        socket.write(halfFrame);
        await closed;
      }),
    );
  });

  test('one whose token is revoked meanwhile is refused, and holds nothing', async () => {
    const { token } = await cluster.api('POST', '/tokens', { name: 'leaving', role: 'operator' });
    const { uploads, finish } = await startPartialUploads(
      token,
      listEndpoints().filter(([, path]) => path !== '/api/payloads'),
    );
    await cluster.api('DELETE', '/tokens/leaving');
    finish();
    for (const { getReceived } of uploads) await expect.poll(getReceived).toContain('401 Unauthorized');
    await expect.poll(getResourceCounts).toEqual(NOTHING);
  });

  test("a client's upload that is refused, repeats a key or is never submitted is removed", async () => {
    const client = await cluster.createClient();
    await expect(client.submit('missing', createText(MB))).rejects.toMatchObject({ status: 404 });
    await client.submit('plain', 'first', { key: 'once' });
    await client.submit('plain', createText(MB), { key: 'once' });
    await client.close();
    await expect.poll(getResourceCounts).toEqual({ ...NOTHING, claims: 1 });

    await cluster.fetch('/api/payloads', { method: 'POST', body: createText(MB) });
    const store = await openStore({
      database: cluster.settings.database ?? join(cluster.data, 'yardmaster.db'),
      data: cluster.data,
      role: 'worker',
    });
    onTestFinished(() => store.close());
    const sweepAfter = (minutes) => store.payloads.sweep((48 * 60 - minutes) * 60_000);
    expect([await sweepAfter(115), await sweepAfter(121)]).toEqual([false, true]);
    expect(await getResourceCounts()).toEqual({ ...NOTHING, claims: 1 });
  });

  testBoundary('The least that an upload brings in each `stallTimeout` (1 minute)', async (min) => {
    // The rate depends on timing, so this stays a factor of two from the limit.
    const outcomes = [min * 2, min / 2].map(async (perTimeout) => {
      const pieces = createArray(24, () => Buffer.alloc(perTimeout / 8));
      const { socket, getReceived, closed } = startUpload(leader, '/api/profiles/plain/jobs', perTimeout * 3);
      for (const piece of pieces) await sleep(STALL_MS / 8, socket.write(piece));
      await Promise.race([closed, expect.poll(() => getReceived() || socket.closed).toBeTruthy()]);
      return getReceived().slice(9, 12);
    });
    expect(await Promise.all(outcomes)).toEqual(['202', '']);
  });

  test('a download that nobody takes is dropped', async () => {
    const id = await cluster.submit('plain', Buffer.alloc(32 * MB));
    const { socket, closed } = openRawConnection(
      leader.url,
      `GET /api/jobs/${id}/input HTTP/1.1\r\nhost: a\r\nauthorization: Bearer ${TOKEN}\r\n\r\n`,
    );
    socket.pause();
    // A sender that does not read detects the closed connection only by writing.
    const probing = setInterval(() => socket.write('\r\n'), STALL_MS * 4);
    onTestFinished(() => clearInterval(probing));
    expect((await closed).length).toBeLessThan(32 * MB);
    await expect.poll(() => countOpenPayloads(leader)).toEqual([]);
  });
});
