import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { connect } from '@yardmaster/client';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { PASSWORD } from '../../support/cluster.ts';
import { findPostgresProgram, startPostgres } from '../../support/postgres.ts';
import { isRoot, isProgramMissing, createTempDirectory, unprivileged } from '../../support/servers.ts';
import { readComposeConfig, ComposeDeployment } from './compose.ts';
import { buildImage } from './image.ts';

const POLL_OPTIONS = { timeout: 90_000, interval: 200 };
const requiredPrograms = ['docker-compose', 'haproxy', 'dnsmasq', findPostgresProgram('postgres')];

describe.skipIf(isProgramMissing('The Compose file', ...requiredPrograms))(
  'the image and the Compose file, as plain processes',
  () => {
    const directory = createTempDirectory();
    let image, postgres, deployment, balancer, token;
    const call = (url: string, method = 'GET', body?: string, headers = {}) =>
      fetch(url, { method, body, headers: { authorization: `Bearer ${token}`, ...headers } });
    const api = async (path: string) => (await call(`${balancer.api}/api${path}`)).json();
    const getLeader = async () => {
      const { leader: name } = await api('/cluster');
      return deployment.containers.find((container) => container.name === name);
    };
    /** Returns the workers that respond to 12 requests through the load balancer. */
    const listRespondingWorkers = async () =>
      new Set(
        await Promise.all(
          Array.from({ length: 12 }, async () => (await call(`${balancer.agents}/where`, 'POST', '1')).text()),
        ),
      );

    beforeAll(async () => {
      image = await buildImage(directory.path);
      postgres = await startPostgres();
      deployment = new ComposeDeployment(directory.path, image, postgres.url);
      await deployment.startDns();
      balancer = await deployment.startBalancer();
      const workers = Array(deployment.services.worker.deploy.replicas).fill('worker');
      const [controller] = await Promise.all(
        ['controller-1', 'controller-2', ...workers].map((service) => deployment.up(service)),
      );
      token = controller.exec('yardmaster', 'tokens', 'create', 'deploy', '--role', 'admin').stdout.trim();
      await vi.waitUntil(async () => (await call(`${balancer.api}/health`)).ok, POLL_OPTIONS);
      const profiles = {
        orders: { responses: [{ type: 'file', directory: 'out', name: '${input.name}' }] },
        where: { agent: { type: 'http', path: '/where' }, read: { format: 'text' }, steps: [{ map: 'job.node' }] },
      };
      for (const [name, profile] of Object.entries(profiles)) {
        const response = await call(
          `${balancer.api}/api/profiles/${name}`,
          'PUT',
          JSON.stringify({ name, ...profile }),
        );
        expect(response.status, await response.text()).toBe(201);
      }
    });
    afterAll(async () => {
      await deployment?.down();
      await postgres?.stop();
      directory.remove();
    });

    test('Compose accepts the files, publishes only the balancer, and names variables missing from .env', () => {
      const { services } = readComposeConfig(['compose.yaml', 'compose.tls.yaml']);
      expect(Object.keys(services).filter((name) => services[name].ports)).toEqual(['balancer']);
      expect(services.balancer.ports.map((port) => port.host_ip)).toEqual(['127.0.0.1', '127.0.0.1']);
      expect(() => readComposeConfig(undefined, {})).toThrow('put it in .env');
    });

    test('the image is small, contains no build tool, and runs as a user who cannot change it', () => {
      expect(
        Number.parseInt(execFileSync('du', ['-sm', '--apparent-size', `${image.root}/app`], { encoding: 'utf8' })),
      ).toBeLessThan(100);
      const [node] = deployment.containers;
      expect(node.exec('ls', `${image.root}/app/node_modules`).stdout).not.toMatch(/^(typescript|vite|react)$/m);
      expect(image.user).toMatch(/^[1-9]\d*:/);
      expect(node.exec('id', '-u').stdout.trim()).not.toBe('0');
      if (isRoot) expect(node.exec('touch', `${image.root}/app/changed`).stderr).toContain('Permission denied');
      expect(node.exec('yardmaster', 'test', `${image.root}/app/conf/profiles`).stdout).toContain(' passed, 0 failed');
    });

    test('every library of the image loads, the native ones too', () => {
      const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
      const script = `for (const name of ${JSON.stringify(Object.keys(dependencies))}) await import(name);
      new (await import('better-sqlite3')).default(':memory:').close();`;
      const { status, stderr } = spawnSync('node', ['--input-type=module', '-e', script], {
        cwd: `${image.root}/app`,
        env: image.env,
        encoding: 'utf8',
        ...unprivileged,
      });
      expect(status, stderr).toBe(0);
    });

    test('the balancer serves the Control Center and distributes requests to all workers, including a new one', async () => {
      expect(await (await fetch(`${balancer.api}/jobs`)).text()).toContain('<title>Yardmaster');
      expect(deployment.containers.map((container) => container.isHealthy())).toEqual([true, true, true, true]);
      await deployment.up('worker');
      const names = deployment.containers.filter(({ service }) => service === 'worker').map(({ name }) => `${name}\n`);
      await expect.poll(listRespondingWorkers, POLL_OPTIONS).toEqual(new Set(names));
    });

    test('clients are distinguished behind the balancer, on either controller, with no address spoofing', async () => {
      const secure = await deployment.startBalancer(true);
      const [guesser, user] = [deployment.allocateAddress(), deployment.allocateAddress()];
      async function logIn(url: string, localAddress: string, password: string, headers = {}) {
        const dispatcher = new Agent({ localAddress, connect: { ca: secure.ca, servername: 'localhost' } });
        const response = await request(`${url}/api/session`, {
          dispatcher,
          method: 'POST',
          headers,
          body: JSON.stringify({ user: 'admin', password }),
        });
        await response.body.dump();
        await dispatcher.close();
        return { status: response.statusCode, cookie: String(response.headers['set-cookie']) };
      }
      const spoofedHeaders = { 'x-forwarded-for': user, 'x-forwarded-proto': 'https' };
      for (let attempt = 0; attempt < 10; attempt++)
        expect((await logIn(balancer.api, guesser, 'wrong', spoofedHeaders)).status).toBe(401);
      expect((await logIn(balancer.api, guesser, PASSWORD)).status).toBe(429);
      expect(await logIn(balancer.api, user, PASSWORD, spoofedHeaders)).toEqual({
        status: 200,
        cookie: expect.not.stringContaining('Secure'),
      });
      await expect
        .poll(() => logIn(secure.api, user, PASSWORD), POLL_OPTIONS)
        .toEqual({ status: 200, cookie: expect.stringContaining('Secure') });
      expect((await logIn(secure.api, user, PASSWORD, { origin: secure.api })).status).toBe(200);
      expect((await logIn(secure.api, user, PASSWORD, { origin: secure.api.replace('https', 'http') })).status).toBe(
        403,
      );
      // Forwarding headers are ignored on requests that do not come from a trusted proxy.
      for (const { url } of deployment.containers.slice(0, 2))
        expect((await logIn(url, guesser, PASSWORD, spoofedHeaders)).status).toBe(429);

      const { items } = await api('/audit?limit=100');
      const getAddresses = (action: string) =>
        new Set(items.filter((entry) => entry.action === action).map(({ address }) => address));
      expect([getAddresses('session.refuse'), getAddresses('session.login')]).toEqual([
        new Set([guesser]),
        new Set([user]),
      ]);
    });

    test('under load the leader dies, and then a worker and the next leader are stopped: every job ends once', async () => {
      const client = await connect({ url: balancer.api, token });
      onTestFinished(() => client.close());
      const names: string[] = [];
      const agentStatuses = new Set<number>();
      let isLoading = true;
      const repeat = async (step: () => Promise<unknown>) => {
        for (let round = 0; round < 20_000; round++) if (isLoading) await step();
      };
      const createName = () => `order-${names.length}`;
      const load = Promise.all([
        repeat(() => client.run('orders', 'x', { name: names[names.push(createName()) - 1] })),
        repeat(async () => {
          const name = names[names.push(createName()) - 1];
          // A request in flight on the killed controller fails, and is retried with its idempotency key.
          const submit = async () =>
            (
              await call(`${balancer.api}/api/profiles/orders/jobs?wait=30s&name=${name}`, 'POST', 'x', {
                'idempotency-key': name,
              })
            ).status;
          await expect.poll(submit, POLL_OPTIONS).toBe(200);
        }),
        repeat(async () => agentStatuses.add((await call(`${balancer.agents}/where`, 'POST', '1')).status)),
      ]);
      load.catch(() => {});
      onTestFinished(() => void (isLoading = false));
      const waitForProgress = (from = names.length) =>
        expect.poll(() => names.length, POLL_OPTIONS).toBeGreaterThan(from + 20);

      await waitForProgress();
      const first = await getLeader();
      await first.stop();
      await waitForProgress();
      const second = await getLeader();
      expect([second.name === first.name, first.isHealthy()]).toEqual([false, false]);

      expect(await deployment.containers.at(-1).terminate()).toBe(0);
      await first.start();
      await waitForProgress();
      expect(await second.terminate()).toBe(0);
      await waitForProgress();
      expect((await getLeader()).name).toBe(first.name);
      isLoading = false;
      await load;

      expect(agentStatuses).toEqual(new Set([200]));
      expect((await api('/stats?profile=orders')).jobs).toMatchObject({
        succeeded: names.length,
        failed: 0,
        queued: 0,
        running: 0,
      });
      expect(first.exec('ls', `${image.env.YARDMASTER_FILES}/out`).stdout.trim().split('\n').sort()).toEqual(
        names.sort(),
      );
    });

    test('without the database a node is unhealthy but alive, reports that in its metrics, and recovers with it', async () => {
      const { url, isHealthy } = await getLeader();
      await call(`${url}/metrics`);
      await postgres.crash();
      await expect.poll(isHealthy, POLL_OPTIONS).toBe(false);
      expect((await fetch(`${url}/health/live`)).status).toBe(200);
      const metrics = await (await call(`${url}/metrics`)).text();
      expect(metrics).toContain('yardmaster_node_faulty 1');
      expect(metrics).not.toMatch(/^yardmaster_backlog /m);
      await postgres.start();
      await expect
        .poll(
          async () => (await call(`${balancer.api}/api/profiles/where/jobs?wait=30s`, 'POST', '1')).status,
          POLL_OPTIONS,
        )
        .toBe(200);
    });
  },
);
