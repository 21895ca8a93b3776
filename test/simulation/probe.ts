// A fake of the probe of another node's port.
import { findListener } from './network.ts';
import { simulator } from './simulator.ts';

export * from '../../packages/node/src/membership/probe.ts?real';

export async function isConnectionRefused({ url }: { url: string }) {
  const listener = findListener(Number(new URL(url).port));
  await simulator.sleep(listener === 'silence' ? 300 : 1);
  return listener === 'refused';
}
