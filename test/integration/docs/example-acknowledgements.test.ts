import { readFileSync } from 'node:fs';
import { parseProfile, runLocally } from '@yardmaster/engine';
import { expect, test } from 'vitest';
import {
  createTestLibrary,
  createTestPayloads,
} from '../../../packages/engine/src/conversion/conversion.test-support.ts';

const readExample = (path) => readFileSync(new URL(`../../../conf/${path}`, import.meta.url), 'latin1');

test.each([
  ['edifact-orders', 'orders.edi', ['CNT+2:2', 'CNT+2:3', 'XYZ'], /UCI\+4711\+[^']*\+7'/, /UCI\+4711\+[^']*\+4'/],
  ['x12-orders', 'purchase-order.x12', ['CTT*2', 'CTT*3', 'XYZ'], /AK9\*A\*1\*1\*1~/, /AK9\*R\*1\*1\*0~/],
])(
  '%s accepts its sample, also when a step fails, and rejects a segment that its layout lacks',
  async (name, sample, [right, wrong, unknown], accepted, rejected) => {
    const { spec } = parseProfile(readExample(`profiles/${name}.yaml`));
    const getAcknowledgements = async (text) => {
      const local = { input: Buffer.from(text, 'latin1'), payloads: createTestPayloads() };
      const { acknowledgements } = await runLocally(spec, createTestLibrary(), local);
      return acknowledgements.map(({ input }) => local.payloads.getBytes(input).toString());
    };
    const input = readExample(`samples/${sample}`);
    expect(await getAcknowledgements(input)).toEqual([expect.stringMatching(accepted)]);
    expect(await getAcknowledgements(input.replace(right, wrong))).toEqual([expect.stringMatching(accepted)]);
    expect(await getAcknowledgements(input.replace(right, unknown))).toEqual([expect.stringMatching(rejected)]);
  },
);
