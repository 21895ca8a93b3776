// A fake logger that writes to the replay trace.
import { simulator } from './simulator.ts';

export * from '../../packages/node/src/log.ts?real';

const write = (...values: unknown[]) => simulator.trace(String(values.at(-1)));
const log = { child: () => log, trace() {}, debug: write, info: write, warn: write, error: write, fatal: write };

export const createLog = async () => log;
