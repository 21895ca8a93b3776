import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readSettings } from '@yardmaster/node';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { startCluster } from '../../support/cluster.ts';
import {
  createCertificate,
  findProgram,
  findFreePorts,
  isProgramMissing,
  createTempDirectory,
  startServer,
} from '../../support/servers.ts';

describe.skipIf(isProgramMissing('The Kubernetes manifests', 'kube-apiserver', 'kubectl', 'etcd'))(
  'the Kubernetes manifests',
  () => {
    const directory = createTempDirectory();
    const resolvePath = (name: string) => join(directory.path, name);
    const servers = [];
    let objects;
    const find = (kind: string, name = '') =>
      objects.find((object) => object.kind === kind && object.metadata.name.startsWith(name));
    const getWorkloads = () => [find('StatefulSet'), find('Deployment')];

    /** Runs kubectl with a kubeconfig that has only this test's API server. */
    function kubectl(line: string, input?: string) {
      const flags = [
        `--kubeconfig=${resolvePath('kubeconfig')}`,
        `--cache-dir=${resolvePath('cache')}`,
        '--warnings-as-errors',
      ];
      return execFileSync(findProgram('kubectl')!, [...line.split(' '), ...flags], {
        input,
        encoding: 'utf8',
        stdio: 'pipe',
      });
    }

    beforeAll(async () => {
      const [client, peer, port] = await findFreePorts(3);
      const [etcd, peers] = [client, peer].map((number) => `http://127.0.0.1:${number}`);
      const { certFile, keyFile } = createCertificate(directory.path);
      writeFileSync(resolvePath('tokens'), 'test-token,admin,admin,system:masters\n');
      const config = {
        'current-context': 'test',
        clusters: [
          { name: 'test', cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': certFile } },
        ],
        users: [{ name: 'test', user: { token: 'test-token' } }],
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      };
      writeFileSync(resolvePath('kubeconfig'), stringify(config));
      const store = `--data-dir=${resolvePath('etcd')} --listen-client-urls=${etcd} --advertise-client-urls=${etcd} --listen-peer-urls=${peers}`;
      servers.push(await startServer('etcd', store.split(' '), { port: client }));
      const flags = `--etcd-servers=${etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
      --endpoint-reconciler-type=none --tls-cert-file=${certFile} --tls-private-key-file=${keyFile} --cert-dir=${directory.path}
      --token-auth-file=${resolvePath('tokens')} --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24
      --service-account-key-file=${keyFile} --service-account-signing-key-file=${keyFile} --service-account-issuer=https://127.0.0.1`;
      servers.push(
        await startServer('kube-apiserver', flags.split(/\s+/), {
          port,
          ready: async () => kubectl('get --raw /readyz'),
        }),
      );
      objects = parseAllDocuments(kubectl('kustomize docker/kubernetes/autoscaling')).map((document) =>
        document.toJS(),
      );
    });
    afterAll(async () => {
      await Promise.all(servers.map((server) => server.stop()));
      directory.remove();
    });

    test('a real API server accepts the documented commands, strict fields and the restricted pod security standard', () => {
      const [, commands] = /^## Kubernetes$.*?```sh\n(.*?)```/ms.exec(
        readFileSync('docs/operations/deployment.md', 'utf8'),
      )!;
      const env = {
        PATH: `${dirname(findProgram('kubectl')!)}:${process.env.PATH}`,
        HOME: directory.path,
        KUBECONFIG: resolvePath('kubeconfig'),
        DATABASE_URL: 'postgres://127.0.0.1/yardmaster',
      };
      expect(execFileSync('bash', ['-eo', 'pipefail', '-c', commands], { env, encoding: 'utf8' })).toMatch(
        /^(.* created\n){10}[\da-f]{24}$/,
      );
      kubectl('label namespace yardmaster pod-security.kubernetes.io/warn=restricted');
      kubectl('delete -k docker/kubernetes/base --wait=false');
      for (const workload of getWorkloads()) kubectl('apply --validate=strict -f -', JSON.stringify(workload));
      const applyChanged = (from: string, to: string) => () =>
        kubectl('apply --validate=strict -f -', JSON.stringify(find('Deployment')).replace(from, to));
      expect(applyChanged('livenessProbe', 'livelinessProbe')).toThrow('unknown field');
      expect(applyChanged('"runAsNonRoot":true', '"runAsNonRoot":false')).toThrow('PodSecurity');
    });

    test('each kind of node has a service and a disruption budget that select it, and the time to drain', () => {
      const settings = readSettings('worker', {}, find('ConfigMap').data);
      for (const { metadata, spec } of getWorkloads()) {
        const { labels } = spec.template.metadata;
        expect([
          find('Service', metadata.name).spec.selector,
          find('PodDisruptionBudget', metadata.name).spec.selector.matchLabels,
        ]).toEqual([labels, labels]);
        expect(spec.template.spec.terminationGracePeriodSeconds * 1000).toBeGreaterThan(
          settings.drainGrace + settings.drainTimeout,
        );
      }
    });

    test("real nodes answer the probes, a drained one is alive but not ready, and the scaler's URL returns the backlog", async () => {
      const cluster = await startCluster({ workers: 1 });
      onTestFinished(() => cluster.destroy());
      const probe = (index: number) => {
        const { startupProbe, livenessProbe, readinessProbe } = getWorkloads()[index].spec.template.spec.containers[0];
        return Promise.all(
          [startupProbe, livenessProbe, readinessProbe].map(({ httpGet }) =>
            cluster.nodes[index].getHealthStatus(httpGet.path),
          ),
        );
      };
      expect([...(await probe(0)), ...(await probe(1))]).toEqual(Array(6).fill(200));
      await cluster.api('POST', '/nodes/worker-1/drain');
      await expect.poll(async () => (await cluster.api('GET', '/nodes/worker-1')).state).toBe('drained');
      expect(await probe(1)).toEqual([200, 200, 503]);

      await cluster.save({ name: 'orders' });
      await Promise.all([1, 2, 3].map(() => cluster.submit('orders', 'x')));
      const { token } = await cluster.api('POST', '/tokens', { name: 'scaler', role: 'viewer' });
      const { url, valueLocation } = find('ScaledObject').spec.triggers[0].metadata;
      const response = await cluster.fetch(new URL(url).pathname, { headers: { authorization: `Bearer ${token}` } });
      expect(valueLocation.split('.').reduce((value, key) => value[key], await response.json())).toBe(3);
      expect(new URL(url).host).toBe(
        `${find('Service', 'controller').metadata.name}.yardmaster.svc:${find('Service', 'controller').spec.ports[0].port}`,
      );
    });
  },
);
