import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { readSettings } from './settings.ts';

const directory = mkdtempSync(join(tmpdir(), 'yardmaster-'));
const config = join(directory, 'settings.yaml');
afterAll(() => rmSync(directory, { recursive: true }));

function readTestSettings({ file = '', environment = {}, flags = {}, role = 'worker' }) {
  writeFileSync(config, file);
  return readSettings(role, { config, ...flags }, environment);
}

test('the defaults bind to loopback and use SQLite', () => {
  expect(readTestSettings({})).toMatchObject({
    host: '127.0.0.1',
    advertise: '127.0.0.1',
    httpPort: 8081,
    messagePort: 8020,
    files: resolve('data/files'),
    database: resolve('data/yardmaster.db'),
    labels: [],
  });
  expect(readTestSettings({ role: 'controller' }).httpPort).toBe(8080);
});

test('flags override the environment, which overrides the file; an empty variable is not set', () => {
  const settings = readTestSettings({
    file: 'priority: 1\nhttpPort: 1\nmessagePort: 1\nlabels: [edi, north]\nheartbeat: 2s',
    environment: { YARDMASTER_PRIORITY: '2', YARDMASTER_HTTP_PORT: '2', YARDMASTER_MESSAGE_PORT: '' },
    flags: { priority: '3' },
  });
  expect(settings).toMatchObject({
    priority: 3,
    httpPort: 2,
    messagePort: 1,
    labels: ['edi', 'north'],
    heartbeat: 2000,
  });
});

test('a file with a byte order mark and CRLF is read, and a numeral stays text where text is meant', () => {
  expect(readTestSettings({ file: '\uFEFFadminPassword: 00123456\r\nlabels: edi, north\r\n' })).toMatchObject({
    adminPassword: '00123456',
    labels: ['edi', 'north'],
  });
});

test('a node that listens on a wildcard advertises an address of its own', () => {
  expect(readTestSettings({ flags: { host: '0.0.0.0' } }).advertise).not.toBe('0.0.0.0');
});

test("other programs' variables are ignored", () => {
  const environment = {
    YARDMASTER_PORT: 'tcp',
    YARDMASTER_SERVICE_HOST: 'x',
    YARDMASTER_SERVICE_PORT: '1',
    YARDMASTER_TOKEN: 't',
  };
  expect(readTestSettings({ environment }).httpPort).toBe(8081);
});

test.each([
  [{ file: '# ports\nhtpPort: 1' }, `${config}:2:1: unknown key "htpPort"; did you mean "httpPort"?`],
  [{ file: 'name: a\nhttpPort: 70000' }, `${config}:2:11: httpPort: write a whole number from 0 to 65535`],
  [
    { environment: { YARDMASTER_LABLES: 'edi' } },
    'YARDMASTER_LABLES is not a setting; did you mean YARDMASTER_LABELS?',
  ],
  [{ environment: { YARDMASTER_PRIORITY: 'high' } }, 'YARDMASTER_PRIORITY is "high": write a whole number'],
  [{ flags: { logLevel: 'loud' } }, '--log-level is "loud": write one of trace'],
  [{ flags: { config: join(directory, 'missing.yaml') } }, 'there is no settings file'],
  ...['0.0.0.0', '::', '[::]', '0', '::ffff:0.0.0.0'].map((advertise) => [
    { flags: { advertise } },
    'which no other node can connect to',
  ]),
  [{ flags: { advertise: 'yard.example:8020' } }, 'with no port'],
  [{ flags: { secret: 'short' } }, 'must have 32 characters or more'],
  [{ flags: { database: 'postgres://db.example/yard' } }, 'YARDMASTER_SECRET (--secret) is needed with PostgreSQL'],
  [{ flags: { database: 'mysql://db.example/yard' } }, 'must be a postgres:// URL'],
])('%j is refused', (sources, message) => {
  expect(() => readTestSettings(sources)).toThrow(message);
});

test('the settings file that ships changes nothing', () => {
  const config = fileURLToPath(new URL('../../../../conf/yardmaster.yaml', import.meta.url));
  expect(readSettings('controller', { config }, {})).toEqual(readSettings('controller', {}, {}));
});

test('a flag overrides the environment, and both override the join configuration', () => {
  const environment = { YARDMASTER_HEARTBEAT: '2s', YARDMASTER_MISSED_HEARTBEATS: '4' };
  const joinFlags = { heartbeat: '3s', missedHeartbeats: '5', drainGrace: '7s' };
  const settings = readSettings('worker', { heartbeat: '500ms' }, environment, joinFlags);
  expect(settings).toMatchObject({ heartbeat: 500, missedHeartbeats: 4, drainGrace: 7000 });
});

test.each([
  [{ advertise: '0.0.0.0' }, /no other node can connect to/],
  [{ missedHeartbeats: '1' }, /must be 2 or more/],
  [{ join: 'http://yard:8080' }, /write a controller's host/],
  [{ join: 'yard:99999' }, /write a controller's host/],
  [{ allowAddresses: '10.0.0.0/33' }, /write an address, or a range/],
  [{ allowAddresses: 'yard' }, /write an address, or a range/],
  [{ multicastAddress: '10.0.0.1' }, /between 224/],
  [{ multicastInterface: 'eth0' }, /IPv4 addresses/],
  [{ checkUrl: 'localhost:9000' }, /http:\/\/ or https/],
  [{ proxyPort: '9000' }, /needed together/],
  [{ proxyPort: '9000', proxyTargetPort: '9000' }, /forward to itself/],
])('%j is refused', (flags, cause) => {
  expect(() => readSettings('controller', flags, {})).toThrow(cause);
});

test.each([
  [{}, undefined],
  [{ YARDMASTER_TRACE_URL: 'http://collector:4318/' }, 'http://collector:4318/v1/traces'],
  [{ YARDMASTER_TRACE_URL: 'https://collector/spans', OTEL_SDK_DISABLED: 'true' }, 'https://collector/spans'],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector/otlp' }, 'https://collector/otlp/v1/traces'],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'https://collector/spans' }, 'https://collector/spans'],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector', OTEL_SDK_DISABLED: 'true' }, undefined],
])('with %j, traces go to %s', (environment, url) => {
  expect(readTestSettings({ environment }).traceUrl).toBe(url);
});

test('a collector that is no URL and a proxy that is no address are refused', () => {
  expect(() => readTestSettings({ flags: { traceUrl: 'collector:4317' } })).toThrow(
    '(--trace-url) must be an http:// or https:// URL',
  );
  expect(() => readTestSettings({ flags: { trustedProxies: '10.0.0.1,balancer' } })).toThrow(
    '(--trusted-proxies) has "balancer"',
  );
});
