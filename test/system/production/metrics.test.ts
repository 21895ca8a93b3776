import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { DATABASES, startCluster } from '../../support/cluster.ts';
import { findFreePort, isProgramMissing, startServer } from '../../support/servers.ts';

const POLL_OPTIONS = { timeout: 60_000, interval: 500 };
const read = (name: string) => readFileSync(`docker/monitoring/${name}`, 'utf8');
const panels = JSON.parse(read('dashboard.json')).panels;
const rules = parse(read('alerts.yaml')).groups[0].rules;

describe.skipIf(isProgramMissing('The metrics', 'prometheus', 'promtool'))('metrics', () => {
  let cluster, leader, backup;
  const scrape = async (node) => (await cluster.fetch('/metrics', { url: node.url })).text();
  const findLines = (text: string, pattern: string) =>
    text.split('\n').filter((line) => new RegExp(`^${pattern}`).test(line));
  const sumSamples = (text: string, pattern: string) =>
    findLines(text, pattern).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);

  beforeAll(async () => {
    cluster = await startCluster({ database: DATABASES.at(-1), controllers: 2, workers: 1 });
    leader = await cluster.getLeader();
    backup = cluster.controllers.find((node) => node !== leader);
    await cluster.save({ name: 'orders', agent: { type: 'http', path: '/orders' }, read: { format: 'json' } });
  }, 120_000);
  afterAll(() => cluster?.destroy());

  test("every node passes promtool's lint, and the manual lists each metric", async () => {
    const manual = readFileSync('docs/operations/monitoring.md', 'utf8');
    for (const node of cluster.nodes) {
      const input = await scrape(node);
      const { status, stderr } = spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' });
      expect(status, stderr).toBe(0);
      for (const [, name] of input.matchAll(/^# TYPE (yardmaster_\w+)/gm)) expect(manual).toContain(`\`${name}\``);
    }
  });

  test('a backup repeats none of the counts of the cluster', async () => {
    const text = await scrape(backup);
    expect(findLines(text, 'yardmaster_(jobs|backlog|disk|nodes|attention)')).toEqual([]);
    expect(text).toContain('yardmaster_leader 0');
  });

  test('counters follow jobs and answers, and a retry by hand lowers none', async () => {
    await scrape(leader);
    const [, failed] = await Promise.all([cluster.run('orders', '1'), cluster.run('orders', '{')]);
    await cluster.fetch('/nowhere', { url: cluster.workers[0].url });
    const counted = async () =>
      (await Promise.all([scrape(leader), scrape(leader)])).map((text) =>
        sumSamples(text, 'yardmaster_jobs_ended_total'),
      );
    expect(await counted()).toEqual([2, 2]);
    await cluster.api('POST', '/profiles/orders/disable');
    await cluster.api('POST', `/jobs/${failed.id}/retry`);
    expect(await counted()).toEqual([2, 2]);
    expect(await scrape(leader)).toContain('yardmaster_backlog 1\n');
    await cluster.api('POST', '/profiles/orders/enable');
    await expect.poll(counted, POLL_OPTIONS).toEqual([3, 3]);
    expect(await scrape(cluster.workers[0])).toContain('yardmaster_http_responses_total{code="4xx"} 1\n');
  });

  test('in a real Prometheus, every panel has data and every rule finds its series', async () => {
    const directory = join(cluster.data, 'monitoring');
    cpSync('docker/monitoring', directory, { recursive: true });
    writeFileSync(
      join(directory, 'token'),
      (await cluster.api('POST', '/tokens', { name: 'prometheus', role: 'viewer' })).token,
    );
    const file = join(directory, 'prometheus.yaml');
    execFileSync('promtool', ['check', 'config', file]);
    const config = parse(read('prometheus.yaml'));
    config.global.scrape_interval = '2s';
    config.scrape_configs[0].static_configs[0].targets = cluster.nodes.map(({ url }) => new URL(url).host);
    writeFileSync(file, stringify(config));
    const port = await findFreePort();
    const flags = [
      `--config.file=${file}`,
      `--storage.tsdb.path=${directory}/data`,
      `--web.listen-address=127.0.0.1:${port}`,
    ];
    onTestFinished((await startServer('prometheus', flags, { port })).stop);

    const ofPanels = panels.flatMap(({ targets }) =>
      targets.map(({ expr }) =>
        expr.replaceAll('$job', 'yardmaster').replaceAll('$profile', '.*').replaceAll('$__rate_interval', '1m'),
      ),
    );
    const ofRules = rules.flatMap(({ expr }) => expr.match(/\b(yardmaster_\w+|up)(\{.*?\})?/g));
    async function hasData(query: string) {
      const answer = await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query })}`);
      return answer.ok && (await answer.json()).data.result.some(({ value }) => value[1] !== 'NaN');
    }
    async function listEmptyQueries() {
      await Promise.all([cluster.run('orders', '1'), cluster.run('orders', '{')]);
      const queries = [...ofPanels, ...ofRules];
      const found = await Promise.all(queries.map(hasData));
      return queries.filter((_, index) => !found[index]);
    }
    await expect.poll(listEmptyQueries, POLL_OPTIONS).toEqual([]);
  });

  test('with 2,000 profiles the series stay bounded, the busiest has its label, and the sums are complete', async () => {
    const names = Array.from({ length: 2000 }, (_, ordinal) => `partner-${ordinal}`);
    for (let index = 0; index < names.length; index += 1000)
      await cluster.save(...names.slice(index, index + 1000).map((name) => ({ name })));
    const before = sumSamples(await scrape(leader), 'yardmaster_jobs_ended_total');
    const client = await cluster.createClient();
    await Promise.all([...names, 'partner-1999'].map((name) => client.run(name, 'x')));
    const text = await scrape(leader);
    const getProfileLabels = (scraped: string) => new Set(scraped.match(/profile=".*?"/g));
    expect(getProfileLabels(text).size).toBe(201);
    expect(findLines(text, 'yardmaster_').length).toBeLessThan(3000);
    expect(text).toContain('yardmaster_jobs{profile="partner-1999",status="succeeded"} 2\n');
    expect(sumSamples(text, 'yardmaster_jobs_ended_total') - before).toBe(2001);
    expect(sumSamples(text, 'yardmaster_jobs\\{.*"succeeded"')).toBe((await cluster.getStats()).succeeded);
    for (const node of [backup, ...cluster.workers]) expect(getProfileLabels(await scrape(node)).size).toBe(0);

    await cluster.api('DELETE', '/profiles/partner-1999');
    const after = await scrape(leader);
    expect(after).not.toContain('partner-1999');
    expect(getProfileLabels(after).size).toBe(201);
  });
});
