import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { readSettings } from '@yardmaster/node';
import { describe, expect, test } from 'vitest';
import { isProgramMissing } from '../../support/servers.ts';

const analyze = (...args: string[]) => spawnSync('systemd-analyze', args, { encoding: 'utf8' });

describe.skipIf(isProgramMissing('The systemd units', 'systemd-analyze')).each(['controller', 'worker@'])(
  'yardmaster-%s.service',
  (name) => {
    const unit = `docker/systemd/yardmaster-${name}.service`;

    test('systemd verifies it without warnings, and rates it as confined', () => {
      expect(analyze('verify', unit)).toMatchObject({ status: 0, stdout: '', stderr: '' });
      expect(analyze('security', '--offline=true', '--threshold=45', unit).status).toBe(0);
    });

    test('its stop timeout exceeds the drain time of a node', () => {
      const { drainGrace, drainTimeout } = readSettings('worker', {}, {});
      const [, minutes] = /^TimeoutStopSec=(\d+)min$/m.exec(readFileSync(unit, 'utf8'))!;
      expect(Number(minutes) * 60_000).toBeGreaterThan(drainGrace + drainTimeout);
    });
  },
);
