// A fake of the join request, which always succeeds.
import { simulator } from './simulator.ts';

export * from '../../packages/node/src/membership/join-config.ts?real';

export const requestJoinConfig = () => simulator.sleep(simulator.sampleLatency());
