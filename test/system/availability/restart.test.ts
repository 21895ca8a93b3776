import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';
import { findFreePorts, isProgramMissing, startServer } from '../../support/servers.ts';

/** HAProxy does not retry requests, so every node failure is visible. */
async function startHaproxy(cluster) {
  const [api, agents] = await findFreePorts(2);
  const formatSection = (name, port, nodes) => `listen ${name}
    bind 127.0.0.1:${port}
    ${nodes.map((node) => `server ${node.name} ${new URL(node.url).host} check inter 250ms fall 2 rise 2`).join('\n')}`;
  const file = join(cluster.data, 'haproxy.cfg');
  writeFileSync(
    file,
    `defaults
    mode http
    retries 0
    option httpchk GET /health
    timeout check 10s
    timeout connect 10s
    timeout client 60s
    timeout server 60s
    ${formatSection('api', api, cluster.controllers)}
    ${formatSection('agents', agents, cluster.workers)}\n`,
  );
  onTestFinished((await startServer('haproxy', ['-db', '-f', file], { port: agents })).stop);
  return { api: `http://127.0.0.1:${api}`, agents: `http://127.0.0.1:${agents}` };
}

describe.skipIf(isProgramMissing('The rolling restart', 'haproxy')).each(DATABASES)(
  'a rolling restart on %s',
  (database) => {
    test('under load and behind HAProxy, no call fails and every job runs once', async () => {
      const cluster = await startCluster({ database, controllers: 2, workers: 2, settings: { drainGrace: '2s' } });
      onTestFinished(() => cluster.destroy());
      const trace = join(cluster.data, 'trace');
      const script = `require('node:fs').appendFileSync(${JSON.stringify(trace)}, record.key + '\\n');
      await new Promise((resolve) => setTimeout(resolve, 30));
      return record;`;
      await cluster.save({
        name: 'work',
        agent: { type: 'http', path: '/work' },
        read: { format: 'json' },
        steps: [{ script }],
      });
      const balancer = await startHaproxy(cluster);
      const [direct, balanced] = [await cluster.createClient(), await cluster.createClient({ url: balancer.api })];

      const post = async (url, path, body, status) => {
        const answer = await cluster.fetch(path, {
          url,
          method: 'POST',
          body,
          headers: { 'content-type': 'application/json' },
        });
        const text = await answer.text();
        if (answer.status !== status) throw new Error(`${answer.status} ${text}`);
      };
      const callers = {
        submit: (body) => direct.submit('work', body),
        run: async (body) => expect((await balanced.run('work', body)).status).toBe('succeeded'),
        rest: (body) => post(balancer.api, '/api/profiles/work/jobs', body, 202),
        wait: (body) => post(balancer.api, '/api/profiles/work/jobs?wait=50s', body, 200),
        agent: (body) => post(balancer.agents, '/work', body, 200),
      };
      const sent: string[] = [];
      const failures: string[] = [];
      let isRestarting = true;
      const load = [...Object.entries(callers), ...Object.entries(callers)].map(async ([name, call]) => {
        while (isRestarting) {
          const key = `${name}-${sent.length}`;
          sent.push(key);
          await call(JSON.stringify({ key })).catch((error) => failures.push(`${key}: ${error.message}`));
          await new Promise((resolve) => setTimeout(resolve, 20));
        }
      });
      const pids = cluster.nodes.map(({ pid }) => pid);
      const restart = await runCli(cluster, 'cluster restart');
      isRestarting = false;
      await Promise.all(load);

      expect(restart).toMatchObject({ code: 0, stdout: 'Restarted 4 nodes.\n' });
      expect(cluster.nodes.filter(({ pid }) => pids.includes(pid))).toEqual([]);
      expect(failures).toEqual([]);
      await expect
        .poll(() => cluster.getStats())
        .toMatchObject({ succeeded: sent.length, queued: 0, running: 0, failed: 0 });
      expect(readFileSync(trace, 'utf8').trim().split('\n').sort()).toEqual(sent.sort());
    });
  },
);

describe.each(DATABASES)('a rolling restart with failures on %s', (database) => {
  test('goes on under the next leader, and stops at a node that does not come back', async () => {
    const cluster = await startCluster({ database, controllers: 2, workers: 1, settings: { drainGrace: '1s' } });
    onTestFinished(() => cluster.destroy());
    const leader = await cluster.getLeader();
    const backup = cluster.controllers.find((node) => node !== leader);
    const getProgress = () => cluster.api('GET', '/cluster/restart');
    await cluster.api('POST', '/cluster/restart', { nodes: ['worker-1'] });
    await expect(cluster.api('POST', '/cluster/restart')).rejects.toThrow(/409/);
    await leader.kill();
    await expect.poll(getProgress, { timeout: 90_000 }).toMatchObject({ state: 'done' });
    expect(cluster.workers[0].output.match(/ serves http/g)).toHaveLength(2);

    const config = join(cluster.data, 'doomed.yaml');
    writeFileSync(config, 'labels: doomed');
    await cluster.startNode('worker', { name: 'doomed', config });
    writeFileSync(config, 'lables: doomed');
    const pids = [backup.pid, cluster.workers[0].pid];
    expect(await runCli(cluster, 'cluster restart --timeout 2s')).toMatchObject({
      code: 1,
      stdout: 'The restart has stopped: doomed did not come back healthy within 2 s\n',
    });
    expect((await getProgress()).nodes.map(({ state }) => state)).toEqual(['failed', 'waiting', 'waiting']);
    expect([backup.pid, cluster.workers[0].pid]).toEqual(pids);

    // A single controller completes its own restart.
    expect(await runCli(cluster, 'cluster restart --role controller')).toMatchObject({ code: 0 });
    expect(backup.pid).not.toBe(pids[0]);
  });
});
