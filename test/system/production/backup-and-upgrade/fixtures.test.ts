// If this fails for the unreleased version in package.json, regenerate its fixture with "npm run fixture".
// For a released version the bug is in the code: an old migration was changed, or stored data is read differently.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import manifest from '../../../../package.json' with { type: 'json' };
import { DATABASES } from '../../../support/cluster.ts';
import { query } from '../../../support/postgres.ts';
import {
  runWithNodeSettings,
  finishOpenWork,
  expectSuccess,
  createUnstartedCluster,
} from './open-work.test-support.ts';

const FIXTURES = join(import.meta.dirname, 'fixtures');
const releases = readdirSync(FIXTURES);

test('this version has a fixture', () => expect(releases).toContain(manifest.version));

describe.each(releases.flatMap((release) => DATABASES.map((dialect) => [release, dialect])))(
  'what %s wrote on %s',
  (release, dialect) => {
    const directory = join(FIXTURES, release, dialect);
    const readGzipFile = (file) => gunzipSync(readFileSync(join(directory, file)));
    const readIds = () => JSON.parse(readFileSync(join(directory, 'ids.json'), 'utf8'));

    test('is opened, and its open work is finished', async () => {
      const cluster = await createUnstartedCluster(dialect);
      onTestFinished(() => cluster.destroy());
      if (dialect === 'postgres') await query(cluster.settings.database, readGzipFile('dump.sql.gz').toString());
      for (const file of readdirSync(directory, { recursive: true }).filter((name) => /^data\/.*\.gz$/.test(name))) {
        const path = join(cluster.data, file.slice('data/'.length, -'.gz'.length));
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, readGzipFile(file));
      }
      await finishOpenWork(cluster, readIds());
    });

    test('is restored from its backup into the other database', async () => {
      const cluster = await createUnstartedCluster(DATABASES.find((other) => other !== dialect) ?? dialect);
      onTestFinished(() => cluster.destroy());
      await expectSuccess(runWithNodeSettings(cluster, `restore ${join(directory, 'cluster.backup')}`));
      await finishOpenWork(cluster, readIds());
    });
  },
);
