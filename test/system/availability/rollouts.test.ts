import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { runCli } from '../../support/operations.ts';

const MODULES = {
  who: `import { isMainThread } from 'node:worker_threads';
    export const command = ({ node, args }) => ({ name: node.name, labels: node.labels, args, isMainThread });`,
  faulty: `export async function command({ node, args, secrets }) {
      if (node.name !== args.on) return 'fine';
      if (args.how === 'spin') for (;;);
      if (args.how === 'hang') await new Promise(() => {});
      if (args.how === 'exit') process.exit(3);
      if (args.how === 'large') return 'x'.repeat(100000);
      if (args.how === 'tell') return { key: secrets.key };
      throw new Error('cannot use ' + secrets.key);
    }`,
  gated: `import { appendFileSync, existsSync } from 'node:fs';
    export async function command({ node, args }) {
      appendFileSync(args.trace, node.name + '\\n');
      while (!existsSync(args.go)) await new Promise((resolve) => setTimeout(resolve, 10));
    }`,
  plain: 'export const commander = 1;',
};

describe.each(DATABASES)('rollouts on %s', (database) => {
  let cluster;
  const run = (name, body) => cluster.api('POST', `/cluster/commands/${name}?wait=50s`, body);
  const getStates = ({ nodes }) => nodes.map(({ state }) => state);

  beforeAll(async () => {
    cluster = await startCluster({ database, controllers: 2, workers: 1, settings: { labels: 'edi' } });
    const definitions = Object.entries(MODULES).map(([name, source]) => ({ kind: 'module', name, source }));
    await cluster.api('POST', '/apply', { definitions });
    await cluster.api('PUT', '/secrets/key', 'open-sesame');
  });
  afterAll(() => cluster?.destroy());

  test("a command runs on every node, off the main thread, and gives each node's result", async () => {
    const { state, nodes } = await run('who', { args: { days: 30 } });
    expect(state).toBe('done');
    expect(nodes.map(({ name }) => name).sort()).toEqual(['controller-1', 'controller-2', 'worker-1']);
    for (const { name, result } of nodes)
      expect(result).toMatchObject({ name, args: { days: 30 }, isMainThread: false });
  });

  test('the command line selects nodes and prints their results', async () => {
    const { code, stdout } = await runCli(cluster, 'cluster run who --labels edi --args [1]');
    expect([code, stdout]).toEqual([
      0,
      'worker-1: done {"name":"worker-1","labels":["edi"],"args":[1],"isMainThread":false}\n',
    ]);
  });

  test('a failure stops no other node of a parallel rollout, and the remaining nodes of a sequential one', async () => {
    const together = await run('faulty', { args: { on: 'worker-1' } });
    expect(together).toMatchObject({ state: 'failed', error: 'it failed on worker-1' });
    expect(getStates(together)).toEqual(['failed', 'done', 'done']);
    expect(together.nodes[0].error).toBe('cannot use [secret key] (module faulty, line 8)');
    expect(getStates(await run('faulty', { args: { on: 'worker-1' }, oneByOne: true }))).toEqual([
      'failed',
      'skipped',
      'skipped',
    ]);
  });

  test.concurrent.each([
    ['spin', '500ms', { error: 'it was stopped after its timeout of 500 ms' }],
    ['hang', '500ms', { error: 'it was stopped after its timeout of 500 ms' }],
    ['exit', '1m', { error: 'it ended its thread with exit code 3' }],
    ['large', '1m', { error: 'it ran, but its result is larger than 64 KiB' }],
    ['tell', '1m', { result: { key: '[secret key]' } }],
  ])('a command that tries to %s harms nothing', async (how, timeout, outcome) => {
    const { nodes } = await run('faulty', { nodes: ['worker-1'], args: { on: 'worker-1', how }, timeout });
    expect(nodes).toMatchObject([outcome]);
  });

  test('what is no command, or fits no node, is refused', async () => {
    expect((await cluster.api('GET', '/cluster/commands')).items.map(({ name }) => name)).toEqual([
      'faulty',
      'gated',
      'who',
    ]);
    await expect(run('plain', {})).rejects.toThrow(/422.*is no command/);
    await expect(run('gate', {})).rejects.toThrow(/404.*did you mean/);
    await expect(run('who', { nodes: ['worker-9'] })).rejects.toThrow(/404.*no running node/);
    await expect(run('who', { labels: ['none'] })).rejects.toThrow(/422.*no running node fits/);
  });

  test('a rolling restart gives every node a new process, the leader last', async () => {
    await expect(cluster.api('GET', '/cluster/restart')).rejects.toThrow(/404/);
    const leader = await cluster.getLeader();
    const backup = cluster.controllers.find((node) => node !== leader);
    const pids = cluster.nodes.map(({ pid }) => pid);
    const { code, stdout, stderr } = await runCli(cluster, 'cluster restart');
    expect([code, stdout]).toEqual([0, 'Restarted 3 nodes.\n']);
    expect(stderr.match(/.*done/g)).toEqual(
      ['worker-1', backup.name, leader.name].map((name, index) => `[${index + 1}/3] ${name}: done`),
    );
    expect(cluster.nodes.filter(({ pid }) => pids.includes(pid))).toEqual([]);
    // With equal priorities, the restarted controller does not regain leadership.
    expect(await cluster.api('GET', '/cluster')).toMatchObject({ leader: backup.name, restart: { state: 'done' } });
  });

  test('a command that goes one by one outlives its leader, and runs once on each node', async () => {
    const leader = await cluster.getLeader();
    const backup = cluster.controllers.find((node) => node !== leader);
    const args = { trace: join(cluster.data, 'trace'), go: join(cluster.data, 'go') };
    const { id } = await cluster.api('POST', '/cluster/commands/gated', {
      args,
      oneByOne: true,
      nodes: ['worker-1', backup.name],
    });
    await expect.poll(() => existsSync(args.trace)).toBe(true);
    await leader.kill();
    expect(getStates(await cluster.api('GET', `/cluster/runs/${id}`))).toEqual(['running', 'waiting']);
    writeFileSync(args.go, '');
    expect((await cluster.api('GET', `/cluster/runs/${id}?wait=50s`)).state).toBe('done');
    expect(readFileSync(args.trace, 'utf8')).toBe(`worker-1\n${backup.name}\n`);
  });

  test('a node that dies in a command is reported, and does not run it again', async () => {
    const args = { trace: join(cluster.data, 'second trace'), go: join(cluster.data, 'never') };
    const running = run('gated', { args, role: 'worker' });
    await expect.poll(() => existsSync(args.trace)).toBe(true);
    await cluster.workers[0].kill();
    expect((await running).nodes).toMatchObject([
      { state: 'failed', error: expect.stringContaining('while the command ran') },
    ]);
  });
});
