import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createLocalFileSystem } from '../../../packages/connectors/src/filesystem/local/local-file-system.ts';
import { assertNoLoop } from '../../../packages/connectors/src/filesystem/loop-guard.ts';
import { checkDefinition } from '../../../packages/engine/src/definitions/kinds.ts';
import { loadProfile } from '../../../packages/engine/src/definitions/catalog.ts';
import { createTestLibrary } from '../../../packages/engine/src/conversion/conversion.test-support.ts';
import {
  getAgentsUpstreamOfArchive,
  getAgentsUpstreamOfResponse,
} from '../../../packages/engine/src/agents/file-loops.ts';

const LIBRARY = createTestLibrary({
  secrets: { HOST: 'files.example' },
  connections: { acme: 'name: acme\ntype: sftp\noptions: { host: files.example, user: yard }' },
});
const SFTP = { type: 'sftp', host: '${secrets.HOST}', user: 'yard' };
const S3 = { type: 's3', bucket: 'orders' };
const CSV_TO_JSON = { read: { format: 'csv' }, write: { format: 'json' } };

const createProfile = (agent: object, response?: object, rest = {}) => ({
  agent: { type: 'file', directory: 'in', ...agent },
  responses: response ? [{ type: 'file', ...response }] : [],
  ...rest,
});

describe('a profile that is saved', () => {
  const findProblems = (profile) =>
    checkDefinition('profile', JSON.stringify(profile), { name: 'a', library: LIBRARY }).problems;

  test.each([
    [{ subfolders: true }, { directory: 'in/done' }],
    [{}, { directory: './in/' }],
    [{ pattern: '*/*.csv' }, { directory: 'in/${input.stem}' }],
    [{ subfolders: true }, { directory: 'in/archive' }],
    [
      { ...SFTP, subfolders: true },
      { type: 'sftp', connection: 'acme', directory: 'in/done' },
    ],
    [
      { ...S3, directory: '.', subfolders: true },
      { ...S3, directory: '/done' },
    ],
  ])('is refused with the agent %j and the response %j', (agent, response) => {
    expect(findProblems(createProfile(agent, response))).toMatchObject([
      { message: expect.stringContaining('endless loop') },
    ]);
  });

  test.each([
    [{}, { directory: 'in/done' }],
    [{ subfolders: true }, { directory: 'inbox' }],
    [{ subfolders: true, ignore: ['done/**'] }, { directory: 'in/done' }],
    [{ subfolders: true, after: 'archive' }, { directory: 'in/archive/out' }],
    [{ subfolders: true, doneMarker: '.done' }, { directory: 'in/done' }],
    [{ pattern: '*.csv' }, { directory: 'in' }],
    [{ ...SFTP }, { ...SFTP, user: 'other', directory: 'in' }],
    [{ ...S3 }, { ...S3, bucket: 'other', directory: 'in' }],
  ])('is accepted with the agent %j and the response %j', (agent, response) => {
    const rest = agent.pattern ? CSV_TO_JSON : {};
    expect(findProblems(createProfile(agent, response, rest))).toEqual([]);
  });
});

describe('a write', () => {
  function createFixture(profiles: Record<string, object>) {
    const root = mkdtempSync(join(tmpdir(), 'yardmaster-'));
    onTestFinished(() => rmSync(root, { recursive: true }));
    const loaded = Object.entries(profiles).map(([name, profile]) => [
      name,
      loadProfile(name, 1, JSON.stringify(profile), true),
    ]);
    expect(loaded.flatMap(([, { loadError }]) => loadError ?? [])).toEqual([]);
    const catalog = { ...LIBRARY, revision: 1, profiles: new Map(loaded) };
    const isRefused = (path, agents) =>
      assertNoLoop(createLocalFileSystem(root), path, agents).then(
        () => false,
        ({ message }) => message.includes('endless loop'),
      );
    return {
      root,
      isResponseRefused: (profile, path, { info, isConditional = false } = {}) =>
        isRefused(
          path,
          getAgentsUpstreamOfResponse(catalog, { profile, info }, { type: 'file', options: {}, isConditional }),
        ),
      isArchiveRefused: (profile, path) => isRefused(path, getAgentsUpstreamOfArchive(catalog, profile)),
    };
  }

  test('is refused through a symbolic link or an absolute path', async () => {
    const { root, isResponseRefused } = createFixture({ a: createProfile({ subfolders: true }) });
    mkdirSync(join(root, 'in'));
    symlinkSync(join(root, 'in'), join(root, 'link'));
    const paths = ['link/done/a.csv', join(root, 'in/a.csv'), 'out/a.csv'];
    expect(await Promise.all(paths.map((path) => isResponseRefused('a', path)))).toEqual([true, true, false]);
  });

  test('is refused where it closes a cycle of chains and directories, and not before', async () => {
    const { isResponseRefused } = createFixture({
      a: createProfile({}, { directory: 'middle' }),
      b: createProfile({ directory: 'middle' }, { type: 'profile', profile: 'c' }),
      c: {},
      other: {},
    });
    expect(await isResponseRefused('a', 'middle/a.csv')).toBe(false);
    expect(await isResponseRefused('other', 'in/a.csv')).toBe(false);
    expect(await isResponseRefused('c', 'in/a.csv')).toBe(true);
  });

  test('with a condition is refused once its input is its own output', async () => {
    const { isResponseRefused } = createFixture({ a: createProfile({ subfolders: true }) });
    const check = (name, directory) =>
      isResponseRefused('a', 'in/done/a.json', { info: { name, params: { folder: directory } }, isConditional: true });
    expect([await check('a.csv', ''), await check('a.json', 'done')]).toEqual([false, true]);
  });

  test('behind a conditional chain is refused once its input is its own output', async () => {
    const a = createProfile({ subfolders: true }, { type: 'profile', profile: 'b', when: 'input.stem !== ""' });
    const { isResponseRefused } = createFixture({ a, b: {} });
    const check = (directory) =>
      isResponseRefused('b', 'in/done/a.xml', { info: { name: 'a.json', params: { folder: directory } } });
    expect([await check(''), await check('done')]).toEqual([false, true]);
  });

  test('may go to another claimant of the same directory', async () => {
    const createClaimant = (when) =>
      createProfile({ subfolders: true }, undefined, { read: { format: 'json' }, claim: { when } });
    const shared = createFixture({ a: createClaimant('record.step === 1'), b: createClaimant('record.step === 2') });
    const createInput = (directory) => ({ info: { name: 'a.json', params: { folder: directory } } });
    expect(await shared.isResponseRefused('a', 'in/a.json', createInput(''))).toBe(false);
    expect(await shared.isResponseRefused('a', 'in/done/a.json', createInput('done'))).toBe(true);
    expect(await createFixture({ a: createClaimant('record.step === 1') }).isResponseRefused('a', 'in/a.json')).toBe(
      true,
    );
  });

  test('to an archive is refused only if the file would come back', async () => {
    const a = createProfile({ after: 'archive', archive: '../middle' });
    const createSuccessor = (archive) => createProfile({ directory: 'middle', after: 'archive', archive });
    expect(await createFixture({ a, b: createSuccessor('old') }).isArchiveRefused('a', 'middle/a.csv')).toBe(false);
    expect(await createFixture({ a, b: createSuccessor('../in') }).isArchiveRefused('a', 'middle/a.csv')).toBe(true);
  });
});
