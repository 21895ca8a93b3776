// Entry point of the thread that computes `orderBy` keys. It imports little, since jobs wait for it to start.
import { workerData } from 'node:worker_threads';
import { ThreadRpc } from './thread-rpc.ts';
import { computeOrderingKeys } from './ordering-keys.ts';

const calls = { computeOrderingKeys };
export type OrderingKeyCalls = typeof calls;

new ThreadRpc(workerData, calls);
