import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { isProgramMissing, createTempDirectory } from '../../support/servers.ts';

const RULES = resolve('docker/monitoring/alerts.yaml');
const formatSeries = (name: string, labels = '', instance = 'a') =>
  `${name}{job="yardmaster",instance="${instance}",${labels}}`;
const formatEndedSeries = (status: string) =>
  formatSeries('yardmaster_jobs_ended_total', `profile="orders",status="${status}"`);
const formatResponseSeries = (code: string) => formatSeries('yardmaster_http_responses_total', `code="${code}"`);
const [UP, LEADER, BACKUP] = [
  formatSeries('up'),
  formatSeries('yardmaster_leader'),
  formatSeries('yardmaster_leader', '', 'b'),
];
const WORKERS = formatSeries('yardmaster_nodes', 'role="worker",state="active"');
const LOST = formatSeries('yardmaster_nodes', 'role="worker",state="lost"');
const QUEUED = formatSeries('yardmaster_jobs', 'profile="orders",status="queued"');
const AGENT = formatSeries('yardmaster_agent_problem', 'profile="orders",type="sftp"');
const STUCK = formatSeries('yardmaster_attention', 'kind="stuck"');
const [REFUSED, FAULTY, BACKLOG, DISK] = ['input_refused', 'node_faulty', 'backlog', 'disk_free_bytes'].map((name) =>
  formatSeries(`yardmaster_${name}`),
);

/** An hour in promtool's notation, with one value a minute. */
const HEALTHY = {
  [UP]: '1x60',
  [LEADER]: '1x60',
  [BACKUP]: '0x60',
  [WORKERS]: '2x60',
  [LOST]: '0x60',
  [QUEUED]: '5x60',
  [AGENT]: '0x60',
  [STUCK]: '0x60',
  [REFUSED]: '0x60',
  [FAULTY]: '0x60',
  [BACKLOG]: '5x60',
  [DISK]: '100000-10x60',
  [formatSeries('yardmaster_backlog_limit')]: '100x60',
  [formatSeries('yardmaster_disk_reserve_bytes')]: '500x60',
  [formatEndedSeries('succeeded')]: '0+100x60',
  [formatEndedSeries('failed')]: '0+1x60',
  [formatResponseSeries('2xx')]: '0+100x60',
  [formatResponseSeries('5xx')]: '0+1x60',
};

/** The series that differ from a healthy hour, and the alerts expected at its end. */
const CASES: [string, Record<string, string>, string[]][] = [
  ['a healthy cluster', {}, []],
  ['a failover', { [LEADER]: '1x58 0 0', [BACKUP]: '0x59 1' }, []],
  ['a counter that starts anew', { [formatEndedSeries('succeeded')]: '0+100x50 0+100x9' }, []],
  [
    'an idle cluster',
    { [QUEUED]: '0x60', [formatEndedSeries('succeeded')]: '7x60', [formatEndedSeries('failed')]: '7x60' },
    [],
  ],
  ['a node that was lost long ago', { [LOST]: '0x5 1x54' }, []],
  ['no leader', { [LEADER]: '1x55 0x4' }, ['NoLeader']],
  [
    'no node that answers',
    { [UP]: '1x50 0x9', [LEADER]: '1x50 stale', [BACKUP]: '0x50 stale' },
    ['NoLeader', 'NodeDown'],
  ],
  ['no node to scrape', { [UP]: '1x50 stale', [LEADER]: '1x50 stale', [BACKUP]: '0x50 stale' }, ['NoLeader']],
  ['no worker', { [WORKERS]: '2x55 0x4' }, ['NoWorkers']],
  ['refused input', { [REFUSED]: '0x55 1x4' }, ['InputRefused']],
  [
    'a queue that stands still',
    { [formatEndedSeries('succeeded')]: '7x60', [formatEndedSeries('failed')]: '7x60' },
    ['JobsStalled'],
  ],
  ['an unhealthy node', { [FAULTY]: '0x55 1x4' }, ['NodeFaulty']],
  ['a lost node', { [LOST]: '1x50 2x9' }, ['NodeLost']],
  ['a large backlog', { [BACKLOG]: '81x60' }, ['BacklogNearLimit']],
  ['a disk that fills', { [DISK]: '100000-500x60' }, ['DiskFilling']],
  ['failing jobs', { [formatEndedSeries('failed')]: '0+20x60' }, ['JobsFailing']],
  ['a broken agent', { [AGENT]: '0x40 1x19' }, ['AgentProblem']],
  ['a stuck key', { [STUCK]: '1x60' }, ['JobsHeld']],
  ['failing calls', { [formatResponseSeries('5xx')]: '0+10x60' }, ['HttpErrors']],
];

describe.skipIf(isProgramMissing('The alert rules', 'promtool'))('the alert rules', () => {
  test.each(CASES)('%s', (_, changes, alerts) => {
    const directory = createTempDirectory();
    onTestFinished(directory.remove);
    const file = join(directory.path, 'test.yaml');
    const firing = {
      expr: 'group by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: '60m',
      exp_samples: alerts.map((name) => ({ labels: `{alertname="Yardmaster${name}"}`, value: 1 })),
    };
    const input = Object.entries({ ...HEALTHY, ...changes }).map(([formatSeries, values]) => ({
      series: formatSeries,
      values,
    }));
    writeFileSync(
      file,
      stringify({ rule_files: [RULES], tests: [{ interval: '1m', input_series: input, promql_expr_test: [firing] }] }),
    );
    const { status, stdout, stderr } = spawnSync('promtool', ['test', 'rules', file], { encoding: 'utf8' });
    expect(status, stdout + stderr).toBe(0);
  });

  test('each rule fires in one of these cases, and is in the manual', () => {
    const names = parse(readFileSync(RULES, 'utf8')).groups[0].rules.map(({ alert }) => alert);
    expect(new Set(CASES.flatMap(([, , alerts]) => alerts.map((name) => `Yardmaster${name}`)))).toEqual(new Set(names));
    for (const name of names) expect(readFileSync('docs/operations/monitoring.md', 'utf8')).toContain(`\`${name}\``);
  });
});
