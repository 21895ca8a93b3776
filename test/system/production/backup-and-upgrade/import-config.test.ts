import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readSettings } from '@yardmaster/node';
import { expect, test } from 'vitest';
import { createDirectoryWithFiles, runYardmaster } from '../../../support/command.ts';

const SAMPLE = readFileSync(new URL('clusterManagerConfig.xml', import.meta.url), 'utf8');

async function importConfig(xml) {
  const cwd = await createDirectoryWithFiles({ 'in.xml': xml });
  const result = await runYardmaster(cwd, 'import-config in.xml -o out.yaml');
  const config = join(cwd, 'out.yaml');
  return { ...result, cwd, settings: result.code === 0 && readSettings('controller', { config }, {}) };
}

test.each([
  ['as it is', SAMPLE],
  [
    'in a namespace, below a root and in Latin-1',
    Buffer.from(
      SAMPLE.replace(/<(\/?)(?=\w)/g, '<$1c:')
        .replace('UTF-8', 'ISO-8859-1')
        .replace('<c:properties>', '<c:config xmlns:c="urn:example">\r\n<c:properties>')
        .concat('</c:config>'),
      'latin1',
    ),
  ],
])('every element becomes a setting that loads, from a file %s', async (_, xml) => {
  const { settings, stderr } = await importConfig(xml);
  expect(settings).toMatchObject({
    multicast: true,
    multicastAddress: '239.10.20.30',
    multicastPort: 45_001,
    multicastTtl: 4,
    multicastInterface: '192.0.2.17',
    priority: 20,
    checkUrl: 'http://localhost:8000/alive?deep=1&quiet=1',
    proxyTargetPort: 8000,
    proxyPort: 8100,
    leaderFile: '/srv/büro/cluster.status',
    checkReadTimeout: 2500,
    checkInterval: 1500,
    checkConnectTimeout: 750,
    checkRise: 3,
    checkFall: 5,
    leaderHeartbeat: 800,
    leaderMissedHeartbeats: 6,
    heartbeat: 2000,
    missedHeartbeats: 7,
  });
  expect(stderr).toContain('Carried over 18 of 18 elements');
});

test('an unsupported property is reported with its line and the reason, and the rest still loads', async () => {
  const refused = [
    ['<interface>bond7</interface>', /IPv4 address/],
    ['<multicastAddress>10.0.0.1</multicastAddress>', /between 224/],
    ['<masterProxyPort>8100</masterProxyPort>', /only with <applicationPort>/],
    ['<applicationPort>${port}</applicationPort>', /placeholder/],
    ['<readTimeout>5</readTimeout>', /checkReadTimeout must be 20ms or more/],
    ['<checkInterval>1,5</checkInterval>', /whole number of milliseconds/],
    ['<masterMissedHeartbeatsToFail>1</masterMissedHeartbeatsToFail>', /2 or more/],
    ['<rise>2</rise>', /line 10 gives it another value/],
    ['<rise>3</rise>', /line 9 gives it another value/],
    ['<fall/>', /empty/],
    ['<priorty>1</priorty>', /is it <priority>/],
    ['<statusFilePath>C:\\status</statusFilePath>', /Windows/],
    ['<constructor>x&#10;secret: injected</constructor>', /no setting/],
  ] as const;
  const xml = `<config><properties>\n${refused.map(([line]) => line).join('\n')}\n<priority>-3</priority></properties><licence>a</licence></config>`;
  const { settings, stderr, cwd } = await importConfig(xml);
  const lines = stderr.split('\n');
  for (const [index, [, reason]] of refused.entries()) {
    expect(lines[index]).toMatch(new RegExp(`^in\\.xml:${index + 2}: <\\w+>.* is not carried over: `));
    expect(lines[index]).toMatch(reason);
  }
  expect(stderr).toMatch(/<licence>.*outside <properties>/);
  expect(settings).toEqual({ ...readSettings('controller', {}, {}), priority: -3 });
  expect(readFileSync(join(cwd, 'out.yaml'), 'utf8')).toContain('# <fall> is not carried over');
});

test.each([
  [SAMPLE.replace('</rise>', '</fall>'), /in\.xml:16:\d+: unexpected close tag/],
  ['<beans/>', /no <properties> element/],
  ['<properties/>', /nothing that can be carried over/],
])('a file that is of no use is refused', async (xml, message) => {
  expect(await importConfig(xml)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});
